# Ports, time-outs, kills and crashes. docs/diagnose.md describes the format.

rendezvous-port-in-use:
  rule: port-in-use
  says:
    "The server socket has failed to listen on any local network address. port: {port:d}": torch/lib/libtorch_cpu.so
  example: >-
    torch.distributed.DistNetworkError: The server socket has failed to listen on any local network address. port:
    30061, useIpv6: false, code: -98, name: EADDRINUSE, message: address already in use
  report: https://github.com/vllm-project/vllm-omni/issues/3794
  message: port {port}, where its workers meet, is in use by another process; it is not the HTTP port
  help: start servers on one host one at a time, or give each its own `master_port`; changing `--port` does nothing
  may_pass: true

socket-in-use:
  rule: port-in-use
  says: {"Address already in use (addr='{address:w}')": pyzmq}
  example: "zmq.error.ZMQError: Address already in use (addr='tcp://127.0.0.1:26000')"
  message: another process already listens on {address}, which the stages use among themselves
  help: stop the process that `ss -ltnp` shows there, or choose another `--omni-master-port` or connector port
  explains: [stage-never-registered]
  may_pass: true

http-port-in-use:
  rule: port-in-use
  says:
    Address already in use: libc
    address already in use: asyncio
    port is already allocated: Docker
  example: "OSError: [Errno 98] Address already in use"
  message: its port is already in use by another process
  help: stop the process that `ss -ltnp` shows there, which may be left over from an earlier server, or pass another `--port`
  advice: port
  is_vague: true
  may_pass: true

address-of-another-host:
  rule: refused-setting
  says: {Cannot assign requested address: libc}
  example: "OSError: [Errno 99] Cannot assign requested address"
  message: it was told to listen on an address that this host does not have
  help: correct `--host`, `--omni-master-address` or `VLLM_HOST_IP`

head-does-not-answer:
  rule: timed-out
  says: {Timed out waiting for registration response from OmniMasterServer: vllm_omni}
  example: "RuntimeError: Timed out waiting for registration response from OmniMasterServer (10.0.0.5:26000) for stage 1."
  message: "the head did not answer its registration: {text}"
  help: check that the head runs, and that `--omni-master-address` and `--omni-master-port` reach it from this host
  waits_for_others: true
  may_pass: true

stage-never-registered:
  rule: timed-out
  says:
    Timed out waiting for stage config for stage: vllm_omni
    Timed out waiting for stage registration for stage: vllm_omni
  example: "TimeoutError: Timed out waiting for stage config for stage 1 replica 0."
  message: its headless process never registered with the head
  help: >-
    start one `--headless --stage-id` process for each replica, with the head's `--omni-master-address` and
    `--omni-master-port`, and read that process's log; if it is only slow, raise `--stage-init-timeout`
  waits_for_others: true
  may_pass: true

start-timed-out:
  rule: timed-out
  says:
    "Orchestrator did not become ready within {seconds:d}s": vllm_omni
    "Orchestrator startup timed out after {seconds:d}s": vllm_omni >=0.28
  example: "TimeoutError: Orchestrator did not become ready within 600s"
  report: https://github.com/vllm-project/vllm-omni/issues/7257
  message: the stages were not ready within the {seconds} s of `--init-timeout`
  help: raise `--init-timeout` and `--stage-init-timeout`
  advice: timeout
  counts_as_warning: true
  waits_for_others: true
  may_pass: true

stage-timed-out:
  rule: timed-out
  says:
    Timed out waiting for engine core processes to start: vllm
    "Initialization timeout: ": vllm_omni <0.18
    Timed out waiting for READY: vllm_omni >=0.20,<0.24
  example: "TimeoutError: Timed out waiting for engine core processes to start."
  message: it did not become ready in time
  help: raise `--init-timeout`, `--stage-init-timeout` and `VLLM_ENGINE_READY_TIMEOUT_S`
  advice: timeout
  counts_as_warning: true
  may_pass: true

orchestrator-timed-out:
  rule: timed-out
  raises: [TimeoutError]
  within: [startup_future.result]
  example: |
    File "/opt/venv/vllm_omni/engine/async_omni_engine.py", line 314, in __init__
      startup_future.result(timeout=startup_timeout)
    TimeoutError
  report: https://github.com/vllm-project/vllm-omni/issues/2661
  message: the stages were not ready within `--init-timeout`
  help: raise `--init-timeout` and `--stage-init-timeout`
  advice: timeout
  may_pass: true

output-timed-out:
  rule: timed-out
  says: {waiting for async output; set: vllm_omni >=0.28}
  example: Timed out after 600.0s waiting for async output; set VLLM_OMNI_ASYNC_OUTPUT_TIMEOUT to a larger value
  message: a finished output did not arrive from the worker in time
  help: raise `VLLM_OMNI_ASYNC_OUTPUT_TIMEOUT`

output-dropped:
  rule: timed-out
  raises: [TimeoutError]
  within: [_ASYNC_OUTPUT_TIMEOUT, wait_output_ready, wrap_future(fut)]
  example: |
    File "/opt/venv/vllm_omni/diffusion/diffusion_engine.py", line 330, in step_streaming
      output = await asyncio.wait_for(asyncio.wrap_future(fut), timeout=_ASYNC_OUTPUT_TIMEOUT)
    TimeoutError
  report: https://github.com/vllm-project/vllm-omni/pull/6255
  message: a finished output did not arrive from the worker in time
  help: ask for a shorter or smaller video; from 0.28.0, raise `VLLM_OMNI_ASYNC_OUTPUT_TIMEOUT`

video-timed-out:
  rule: timed-out
  says:
    Video generation timed out after: vllm_omni
    '/v1/videos/sync HTTP/1.1" 504': uvicorn's access log
  example: "fastapi.exceptions.HTTPException: 504: Video generation timed out after 600.0s."
  report: https://github.com/vllm-project/vllm-omni/pull/4360
  message: a video took longer than /v1/videos/sync waits, which is 600 s by default
  help: raise `VLLM_OMNI_VIDEO_SYNC_TIMEOUT`, or use the asynchronous route /v1/videos

input-timed-out:
  rule: timed-out
  says:
    timed out waiting for input (waited: vllm_omni >=0.26
    timed out waiting for a chunk (stalled: vllm_omni >=0.28
  example: "[Stage-1] Request speech-1 timed out waiting for a chunk (stalled > 600s)"
  message: a request got no data from the stage before this one
  help: check that the earlier stage runs, and that the connector joins both; shared memory needs one host and one /dev/shm
  counts_as_warning: true

worker-timed-out:
  rule: timed-out
  says: {"RPC call to {method:w} timed out": vllm}
  example: "TimeoutError: RPC call to sample_tokens timed out."
  message: a worker did not answer `{method}` in time, so it hangs or is very slow
  help: "`py-spy dump` on the workers shows where they wait; for a slow step, raise `VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS`"
  may_pass: true

service-start-timed-out:
  rule: timed-out
  says: {start operation timed out: systemd}
  example: "speech.service: start operation timed out. Terminating."
  message: systemd gave up waiting for it
  help: raise `TimeoutStartSec`, and use `Type=exec`, since the server does not notify systemd

stopped-while-starting:
  rule: killed
  says:
    "KeyboardInterrupt: terminated": vllm's signal handler
    failed liveness probe: Kubernetes
    failed startup probe: Kubernetes
  example: "KeyboardInterrupt: terminated"
  message: it was sent SIGTERM from outside before it was ready
  help: >-
    if you did not stop it, a health check did: the port stays closed until every stage has loaded, so give the pod a
    `startupProbe` that allows for that before its liveness probe begins
  only_at_start: true
  may_pass: true

oom-killer:
  rule: killed
  says:
    "ut of memory: Killed process": Linux
    invoked oom-killer: Linux
    killed by the OOM killer: systemd
    result 'oom-kill': systemd
    OOMKilled: Kubernetes
    oom_kill event: Slurm
    oom-kill event: Slurm
  example: "Memory cgroup out of memory: Killed process 4242 (VLLM::Worker) total-vm:91234560kB"
  message: the kernel's OOM killer ended a process because the host memory (RAM) or the memory limit ran out, not the GPU's
  help: >-
    raise the memory limit of the container, pod or job, or free host RAM; with offload, every rank keeps its own copy of
    the weights in host memory
  explains: [sigkill, process-died, exited-with-a-failure]
  may_pass: true
  is_fatal: true

sigkill:
  rule: killed
  says:
    "xit code: -9": vllm_omni
    "exit code -9": vllm_omni
    "exitcode=-9": vllm_omni
    "with code -9": vllm_omni
    "': -9}}": vllm's list of failed processes
    exited with code 137: Compose
    status=9/KILL: systemd
    killed by SIGKILL: omni-launch
    "{:start}Killed{:end}": bash
  example: "Exit code: -9"
  report: https://github.com/vllm-project/vllm-omni/issues/7496
  message: a process was killed by SIGKILL, which is how the OOM killer ends one when the host memory runs out
  help: >-
    `dmesg -T` or the pod's `OOMKilled` confirms that; then raise the memory limit of the container or free host RAM. With
    offload, every rank keeps its own copy of the weights in host memory
  may_pass: true
  is_fatal: true

illegal-instruction:
  rule: crashed
  says: {Illegal instruction: libc}
  example: Illegal instruction (core dumped)
  message: a package uses instructions that this CPU lacks
  help: let the virtual machine pass the host's CPU type through, or install builds for this CPU
  is_fatal: true

segmentation-fault:
  rule: crashed
  says:
    Segmentation fault: libc
    Segfault encountered: PyTorch
    SIGSEGV: libc
    "xit code: -11": vllm_omni
    "': -11}}": vllm's list of failed processes
    exited with code 139: Compose
    status=11/SEGV: systemd
  example: "Fatal Python error: Segmentation fault"
  message: a process crashed in native code with a segmentation fault (SIGSEGV)
  help: "`PYTHONFAULTHANDLER=1` shows the call; check that the package which made it was built for this PyTorch and CUDA"
  may_pass: true
  is_fatal: true

other-signal:
  rule: killed
  says: {"was killed by {signal:name}": omni-launch}
  example: "[omni-launch] process 4242 was killed by SIGABRT"
  message: a process was killed by {signal}
  help: SIGABRT comes from native code, whose message stands above this line; any other signal was sent from outside
  may_pass: true
  is_fatal: true

empty-step:
  rule: crashed
  raises: [AssertionError]
  within: [assert total_num_scheduled_tokens > 0]
  example: |
    File "/opt/venv/vllm/v1/worker/gpu_model_runner.py", line 1985, in _prepare_inputs
      assert total_num_scheduled_tokens > 0
    AssertionError
  report: https://github.com/vllm-project/vllm-omni/issues/5196
  message: the scheduler handed it a step without tokens, which is a defect of the engine
  help: upgrade to 0.26.0 or later; no setting is at fault

reference-longer-than-chunk:
  rule: crashed
  says: {ref context metadata says ref prefix is included: "vllm_omni >=0.22,<0.28"}
  example: "ValueError: Qwen3-TTS ref context metadata says ref prefix is included, but frames=37 < ref_context_size=72"
  report: https://github.com/vllm-project/vllm/issues/44933
  message: a chunk of a cloned voice arrived without its whole reference, which is a defect of the engine
  help: upgrade to 0.28.0 or later, and until then send no more requests at once than `max_num_seqs`

prompt-too-long:
  rule: refused-setting
  says:
    is longer than the maximum model length: vllm
    This model's maximum context length is: vllm
  example: "ValueError: The decoder prompt (length 5000) is longer than the maximum model length of 4096."
  message: a prompt was longer than the stage's `max_model_len`
  help: shorten the input, or raise this stage's `max_model_len`
  is_request_error: true
