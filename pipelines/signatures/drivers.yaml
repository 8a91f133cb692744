# The driver, the GPU and its kernels. docs/diagnose.md describes the format.

driver-too-old:
  rule: unusable-gpu
  says:
    "The NVIDIA driver on your system is too old (found version {found:d})": torch/lib/libc10_cuda.so
    CUDA driver version is insufficient for CUDA runtime version: CUDA
    the provided PTX was compiled with an unsupported toolchain: CUDA
    "unsatisfied condition: cuda>=": NVIDIA Container Toolkit
  example: "RuntimeError: The NVIDIA driver on your system is too old (found version 12040)."
  report: https://github.com/vllm-project/vllm-omni/issues/4065
  message: the NVIDIA driver is older than the CUDA version that the wheels were built for
  help: >-
    upgrade the driver (CUDA 13, which the default wheels of 0.24.0 and later use, needs 580 or later), use the
    cuda-compat package on a data-centre GPU, or install vllm and torch built for CUDA 12 (cu129)
  advice: driver
  explains: &no-device [no-gpu, too-few-gpus]

driver-parts-differ:
  rule: unusable-gpu
  says:
    system has unsupported display driver / cuda driver combination: CUDA
    forward compatibility was attempted on non supported HW: CUDA
    Driver/library version mismatch: NVML
  example: "RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 803: system has unsupported display driver / cuda driver combination"
  message: the CUDA driver library that it loaded does not match the kernel's NVIDIA driver
  help: reboot after a driver upgrade; in a container, take the image's cuda compat folder off `LD_LIBRARY_PATH`
  explains: *no-device

fabric-manager-down:
  rule: unusable-gpu
  says: {system not yet initialized: CUDA}
  example: "RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized"
  message: the GPUs' NVSwitch fabric is not up
  help: start nvidia-fabricmanager on the host, in the driver's version
  explains: *no-device
  may_pass: true

no-gpu:
  rule: unusable-gpu
  says:
    Failed to infer device type: vllm
    No CUDA GPUs are available: torch/lib/libc10_cuda.so
    Found no NVIDIA driver on your system: torch/lib/libc10_cuda.so
    "libcuda.so.1: cannot open shared object file": ld.so
    no CUDA-capable device is detected: CUDA
    could not select device driver: Docker
    Device string must not be empty: torch/lib/libc10.so
  raises: [NVMLError_LibraryNotFound, NVMLError_DriverNotLoaded]
  example: "RuntimeError: Failed to infer device type, please set the environment variable `VLLM_LOGGING_LEVEL=DEBUG`"
  message: it sees no GPU or no driver
  help: >-
    check that `nvidia-smi` works where it runs, and that `CUDA_VISIBLE_DEVICES` and `devices` name GPUs that exist; a
    container needs the NVIDIA Container Toolkit and `--gpus all`, and a pod a limit on `nvidia.com/gpu`

torch-without-cuda:
  rule: broken-installation
  says: {Torch not compiled with CUDA enabled: torch/cuda/__init__.py}
  example: "AssertionError: Torch not compiled with CUDA enabled"
  message: the installed PyTorch is a CPU build
  help: reinstall vllm in a fresh environment, so that it brings its own torch

gpu-is-exclusive:
  rule: unusable-gpu
  says: {busy or unavailable: CUDA}
  example: "torch.AcceleratorError: CUDA error: CUDA-capable device(s) is/are busy or unavailable"
  message: the GPU takes no further process, as in the compute mode EXCLUSIVE_PROCESS
  help: give each stage its own GPU with `devices`, or have the compute mode set to DEFAULT
  may_pass: true

gpu-fault:
  rule: unusable-gpu
  says:
    uncorrectable ECC error: CUDA
    uncorrectable NVLink error: CUDA
    GPU has fallen off the bus: NVIDIA driver
    GPU is lost: NVML
  example: "torch.AcceleratorError: CUDA error: uncorrectable ECC error encountered"
  message: the GPU reported a hardware fault
  help: look for Xid lines in `dmesg`, and move the stage to another GPU until this one has been reset or replaced
  may_pass: true

hopper-kernel-elsewhere:
  rule: unusable-gpu
  says: {"hopper/{}no kernel image is available": FlashAttention}
  example: "CUDA error (hopper/flash_fwd_launch_template.h:188): no kernel image is available for execution on the device"
  report: https://github.com/vllm-project/vllm-omni/issues/5611
  message: it chose a FlashAttention 3 kernel for Hopper, which this GPU (Blackwell, for one) cannot run
  help: pass `--diffusion-attention-backend TORCH_SDPA`, and with ring attention use `--usp` instead

no-kernel-for-this-gpu:
  rule: unusable-gpu
  says:
    no kernel image is available for execution on the device: CUDA
    FlashAttention only supports Ampere GPUs or newer: FlashAttention
  example: "torch.AcceleratorError: CUDA error: no kernel image is available for execution on the device"
  message: PyTorch or an attention package has no kernel for this GPU's architecture (its compute capability)
  help: >-
    install builds that cover this GPU, or choose another attention backend, such as
    `--diffusion-attention-backend TORCH_SDPA`

no-bfloat16:
  rule: unusable-gpu
  says: {Bfloat16 is only supported on GPUs with compute capability of at least 8.0: vllm}
  example: "ValueError: Bfloat16 is only supported on GPUs with compute capability of at least 8.0. Your Tesla T4 GPU"
  message: this GPU is older than Ampere, and has no bfloat16
  help: pass `--dtype float16`, or `float32` for a model that overflows in it

quantization-needs-a-newer-gpu:
  rule: unusable-gpu
  says:
    "is not supported for the current GPU. Minimum capability:": vllm
    "type fp8e4nv not supported in this architecture": Triton
  example: "ValueError: The quantization method modelopt_fp4 is not supported for the current GPU. Minimum capability: 100."
  message: "this GPU's compute capability is too low for the quantization: {text}"
  help: use a checkpoint or a `quantization` and `kv_cache_dtype` that this GPU supports, or a newer GPU

attention-backend-unfit:
  rule: unusable-gpu
  says:
    is not valid for this configuration. Reason: vllm
    No valid attention backend found for: vllm
    was explicitly selected but: vllm_omni >=0.30
    diffusion attention backend requires: vllm_omni >=0.26
  example: "ValueError: Selected backend FLASH_ATTN is not valid for this configuration. Reason: ['compute capability not supported']"
  message: "the attention backend does not suit this GPU or model: {text}"
  help: remove `attention_backend` or `--diffusion-attention-backend`, so that the engine chooses

device-side-assert:
  rule: crashed
  says: {device-side assert triggered: CUDA}
  example: "torch.AcceleratorError: CUDA error: device-side assert triggered"
  report: https://github.com/vllm-project/vllm-omni/issues/3250
  message: a GPU kernel failed an assertion (a device-side assert), most often on an index or token id out of range
  help: &find-the-kernel >-
    the traceback may name a later call, so repeat it with `CUDA_LAUNCH_BLOCKING=1` and `enforce_eager`; then try a newer
    release, or report it upstream
  may_pass: true

illegal-memory-access:
  rule: crashed
  says:
    an illegal memory access was encountered: CUDA
    an illegal instruction was encountered: CUDA
    unspecified launch failure: CUDA
  example: "torch.AcceleratorError: CUDA error: an illegal memory access was encountered"
  report: https://github.com/vllm-project/vllm/issues/23814
  message: "a GPU kernel crashed, and the log does not show why: {text}"
  help: *find-the-kernel
  may_pass: true

cuda-in-a-fork:
  rule: refused-setting
  says: {Cannot re-initialize CUDA in forked subprocess: torch/cuda/__init__.py}
  example: "RuntimeError: Cannot re-initialize CUDA in forked subprocess."
  message: a worker was forked from a process that already used CUDA
  help: set `VLLM_WORKER_MULTIPROC_METHOD=spawn`

script-without-a-main-guard:
  rule: refused-setting
  says: {An attempt has been made to start a new process before the: python/multiprocessing/spawn.py}
  example: "RuntimeError: An attempt has been made to start a new process before the current process has finished"
  message: each stage imports the calling script, which then started the engine again
  help: create the engine under `if __name__ == "__main__":`
