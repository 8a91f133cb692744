family: {title: Failures in a log, position: 95}

out-of-memory:
  severity: error
  summary: A GPU or the host ran out of memory.
  details: The finding says what the memory was for and who else holds some.
  bad: |
    # engine.log
    torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.60 GiB.
    $ omni-config diagnose engine.log
  good: &healthy |
    # engine.log
    INFO:     Application startup complete.
    $ omni-config diagnose engine.log

machine-limit:
  severity: error
  summary: The engine met a limit of the machine or the container.
  details: Such are the size of /dev/shm, disk space, open files, threads and permissions.
  bad: |
    # engine.log
    RuntimeError: Insufficient space in /dev/shm: 240 MiB required, 64 MiB free.
    $ omni-config diagnose engine.log
  good: *healthy

download-failed:
  severity: error
  summary: The model could not be fetched from the hub.
  details: It is gated, the hub cannot be reached or limits the rate, or downloads are turned off.
  bad: |
    # engine.log
    huggingface_hub.errors.GatedRepoError: 401 Client Error.
    $ omni-config diagnose engine.log
  good: *healthy

broken-installation:
  severity: error
  summary: The installed packages do not work together.
  details: They were built for different versions of PyTorch, CUDA or each other.
  bad: |
    # engine.log
    ImportError: libcudart.so.13: cannot open shared object file
    $ omni-config diagnose engine.log
  good: *healthy

unusable-gpu:
  severity: error
  summary: The GPU or its driver cannot run the engine.
  details: There is none in sight, the driver is too old, or a kernel or data type needs another architecture.
  bad: |
    # engine.log
    RuntimeError: The NVIDIA driver on your system is too old (found version 12040).
    $ omni-config diagnose engine.log
  good: *healthy

ranks-cannot-talk:
  severity: error
  summary: The ranks of one replica could not reach each other.
  details: NCCL or Gloo failed to connect them, or one of them fell silent.
  bad: |
    # engine.log
    RuntimeError: NCCL error: unhandled system error
    $ omni-config diagnose engine.log
  good: *healthy

refused-setting:
  severity: error
  summary: The engine refused a variable, an address or the way in which it was called.
  details: A setting that `check` can judge is reported under that rule.
  bad: |
    # engine.log
    ValueError: VLLM_PORT 'tcp://10.0.0.7:8000' appears to be a URI.
    $ omni-config diagnose engine.log
  good: *healthy

port-in-use:
  severity: error
  summary: Another process holds a port that the engine needs.
  details: The finding says whether it is the HTTP port, the head's or the one at which the workers meet.
  bad: |
    # engine.log
    OSError: [Errno 98] Address already in use
    $ omni-config diagnose engine.log
  good: *healthy

timed-out:
  severity: error
  summary: A start or a request took longer than the engine waits.
  details: Where the log shows how fast the weights were read, the finding gives the time-out that suffices.
  bad: |
    # engine.log
    TimeoutError: Orchestrator did not become ready within 600s
    $ omni-config diagnose engine.log
  good: *healthy

killed:
  severity: error
  summary: A signal from outside ended a process.
  details: SIGKILL is how the kernel's OOM killer ends one, and SIGTERM during the start points to a health check.
  bad: |
    # engine.log
    speech-1 exited with code 137
    $ omni-config diagnose engine.log
  good: *healthy

crashed:
  severity: error
  summary: A GPU kernel, native code or an assertion of the engine failed.
  details: The log names the kind of crash, and seldom its reason.
  bad: |
    # engine.log
    torch.AcceleratorError: CUDA error: device-side assert triggered
    $ omni-config diagnose engine.log
  good: *healthy

unknown-failure:
  severity: error
  summary: The log shows a failure whose cause no signature knows.
  details: >-
    The finding has the earliest real exception, or else the first sign of the failure. It is a warning for an
    exception after which the server went on serving.
  bad: |
    # engine.log
    KeyError: 'talker_config'
    $ omni-config diagnose engine.log
  good: *healthy

unfinished-start:
  severity: note
  summary: The log shows no failure, but ends before the server is ready.
  details: The server is still starting, or was killed from outside.
  bad: |
    # engine.log
    INFO 11-03 09:14:11 [omni_engine_base.py:312] Launching Orchestrator thread with 2 stages
    $ omni-config diagnose engine.log
  good: *healthy
