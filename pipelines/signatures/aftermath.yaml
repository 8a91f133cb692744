# Lines that follow from a failure, and lines that only look like one. docs/diagnose.md describes the format.

process-died:
  role: consequence
  says:
    Engine core initialization failed: vllm
    WorkerProc initialization failed: vllm
    WorkerProc failed: vllm
    EngineCore encountered an issue: vllm
    died unexpectedly: vllm
    exited unexpectedly: vllm >=0.24
    Executor failed: vllm
    StageEngineCoreProc failed to start: vllm_omni
    StageEngineCoreProc died: vllm_omni >=0.20,<0.24
    encountered a fatal error: vllm_omni
    EngineCore failed to start: vllm
    Stage initialization failed: vllm_omni
    Orchestrator initialization failed: vllm_omni
    Orchestrator thread crashed: vllm_omni
    Orchestrator thread died: vllm_omni
    Initialization failed. Please see the error messages above: vllm_omni
    scheduler is dead: vllm_omni
    "{:start}Exit code: ": vllm_omni
    " is dead": vllm_omni
    has no live replica: vllm_omni >=0.28
    Dummy run failed: vllm_omni
    'GET /health HTTP/1.1" 503': uvicorn's access log
    "] lost its ": omni-launch
    "terminate called ": libstdc++
    "Fatal Python error: ": CPython
  raises: [EngineDeadError]
  example: "RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}"

exited-with-a-failure:
  role: consequence
  says:
    "exited with code {code:failure}": Compose
    "Main process exited, code=exited, status={code:failure}": systemd
    Main process exited, code=dumped: systemd
  example: speech-1 exited with code 1

peer-went-away:
  role: echo
  says:
    Connection closed by peer: Gloo
    Connection reset by peer: libc
    Broken pipe: libc
    remote process exited: NCCL
    Failed to recv, got 0 bytes: torch/lib/libtorch_cpu.so
    "RuntimeError: cancelled": vllm's message queue
    failed to be inspected: vllm
    "Error raised in subprocess:": vllm
    returned non-zero exit status: python/subprocess.py
    Event loop is closed: python/asyncio
    please check the stack trace above for the root cause: vllm
  raises: [EOFError, EngineGenerateError, Empty, SystemExit, ExceptionGroup]
  example: EOFError

tolerated:
  role: harmless
  says:
    Exception ignored: CPython
    NVLink detection failed: vllm
    Error retrieving safetensors: vllm
    Failed to collect processor kwargs: vllm
    Error saving model info cache: vllm
    Failed to import Triton kernels: vllm
    Failed to load plugin: vllm
    metrics wrap disabled: vllm_omni
    Ignored error while writing commit hash: huggingface_hub
    Will ignore error and continue: huggingface_hub
    Exception in thread {} (_report_usage_worker): CPython
    "sox: not found": sh
  example: NVLink detection failed. This is normal if your machine has no NVLink equipped.

client-went-away:
  role: harmless
  raises: [CancelledError, ClientDisconnect, ClientDisconnected, WebSocketDisconnect, GeneratorExit, KeyboardInterrupt]
  example: asyncio.exceptions.CancelledError

bad-request:
  role: harmless
  raises: [VLLMValidationError, RequestValidationError, OmniClientError]
  example: "vllm.exceptions.VLLMValidationError: temperature must be non-negative, got -1."
