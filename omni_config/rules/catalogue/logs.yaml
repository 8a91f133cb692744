family: {title: Failures in a log, position: 95}

out-of-memory:
  severity: error
  summary: A GPU or the host ran out of memory.
  details: The finding says what the memory was needed for, and which other stages or processes hold memory there.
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
  details: >-
    Examples are the size of /dev/shm, the free disk space, the number of open files or threads, and file permissions.
  bad: |
    # engine.log
    RuntimeError: Insufficient space in /dev/shm: 240 MiB required, 64 MiB free.
    $ omni-config diagnose engine.log
  good: *healthy

download-failed:
  severity: error
  summary: The model could not be fetched from the hub.
  details: The model is gated, the hub cannot be reached or is limiting your requests, or downloads are turned off.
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
  details: The engine sees no GPU, the driver is too old, or a kernel or data type needs another GPU architecture.
  bad: |
    # engine.log
    RuntimeError: The NVIDIA driver on your system is too old (found version 12040).
    $ omni-config diagnose engine.log
  good: *healthy

ranks-cannot-talk:
  severity: error
  summary: The ranks of one replica could not reach each other.
  details: >-
    A replica that spans several GPUs has one process, or rank, for each. NCCL or Gloo failed to connect them, or one of
    them stopped answering.
  bad: |
    # engine.log
    RuntimeError: NCCL error: unhandled system error
    $ omni-config diagnose engine.log
  good: *healthy

refused-setting:
  severity: error
  summary: The engine refused an environment variable, an address or the way in which it was called.
  details: If `check` has a rule for the refused setting, `diagnose` reports it under that rule instead.
  bad: |
    # engine.log
    ValueError: VLLM_PORT 'tcp://10.0.0.7:8000' appears to be a URI.
    $ omni-config diagnose engine.log
  good: *healthy

port-in-use:
  severity: error
  summary: Another process holds a port that the engine needs.
  details: >-
    The finding says which port it is: the HTTP port, the master port at which stages register, or the port at which a
    replica's workers connect to each other.
  bad: |
    # engine.log
    OSError: [Errno 98] Address already in use
    $ omni-config diagnose engine.log
  good: *healthy

timed-out:
  severity: error
  summary: A start or a request took longer than the engine waits.
  details: If the log shows how fast the weights were being read, the finding says how long a time-out would be enough.
  bad: |
    # engine.log
    TimeoutError: Orchestrator did not become ready within 600s
    $ omni-config diagnose engine.log
  good: *healthy

killed:
  severity: error
  summary: A signal from outside ended a process.
  details: >-
    SIGKILL often comes from the kernel's out-of-memory killer. SIGTERM during the start suggests a health check that
    gave up waiting.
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
  summary: The log shows a failure whose cause `diagnose` does not recognise.
  details: >-
    The finding shows the earliest exception that is not just the result of another, or else the first sign of the
    failure. It is only a warning if the server went on serving after the exception.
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
