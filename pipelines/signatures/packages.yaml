# What is installed. docs/diagnose.md describes the format.

omni-not-installed:
  rule: missing-package
  says:
    --omni flag requires a valid instance of vllm-omni: vllm
    "unrecognized arguments:{}--omni{:word_end}": argparse
    No module named 'vllm_omni': CPython
  example: --omni flag requires a valid instance of vllm-omni to be installed.
  report: https://github.com/gpustack/gpustack/issues/5377
  message: this `vllm` command does not have vllm-omni
  help: >-
    install `vllm-omni` after `vllm`, in the same environment and with the same minor version, or use the image
    vllm/vllm-omni; an older release may need the command `vllm-omni serve`

versions-differ:
  role: clue
  rule: mismatched-vllm
  says: {vLLM and vLLM-Omni appear to have mismatched major/minor versions: vllm_omni}
  example: "version.py:55: RuntimeWarning: vLLM and vLLM-Omni appear to have mismatched major/minor versions:"
  report: https://github.com/vllm-project/vllm-omni/issues/4840
  message: vLLM and vLLM-Omni are of different versions
  help: &same-versions install the `vllm` release that has the same minor version as `vllm-omni`
  advice: versions
  explains: [vllm-lacks-a-name, AttributeError, TypeError, ImportError, ValidationError, NameError]

vllm-lacks-a-name:
  rule: mismatched-vllm
  says:
    No module named 'vllm.: CPython
    "cannot import name {} from 'vllm.": CPython
    "cannot import name {} from 'vllm'": CPython
    "module 'vllm.{} has no attribute": CPython
  example: "ModuleNotFoundError: No module named 'vllm.inputs.data'"
  report: https://github.com/vllm-project/vllm-omni/issues/2859
  message: "the installed vLLM is another version than vLLM-Omni was written for: {text}"
  help: *same-versions
  advice: versions

guardrail-not-installed:
  rule: missing-package
  says: {You have disabled the safety checker for: "vllm_omni >=0.22,<0.28"}
  example: "ValueError: You have disabled the safety checker for <class 'CosmosSafetyChecker'>. This is in violation of the"
  report: https://github.com/vllm-project/vllm-omni/issues/5936
  message: the package cosmos-guardrail is not installed, which the engine reports as a breach of the licence
  help: "`pip install cosmos-guardrail`, or pass `--no-guardrails` where the licence allows that"

attention-package-missing:
  rule: missing-package
  says:
    FlashAttentionBackend requires Flash Attention: vllm_omni
    "was explicitly selected, but": vllm_omni >=0.30
  example: "ImportError: SAGE_ATTN was explicitly selected, but the sageattention package is not available."
  message: "its attention backend is not installed: {text}"
  help: install that package, or pass `--diffusion-attention-backend TORCH_SDPA`

cuda-library-missing:
  rule: broken-installation
  says:
    "libcudart.so.{cuda:d}: cannot open shared object file": ld.so
    "libnvrtc.so.{cuda:d}: cannot open shared object file": ld.so
    "libcublas.so.{cuda:d}: cannot open shared object file": ld.so
  example: "ImportError: libcudart.so.13: cannot open shared object file: No such file or directory"
  report: https://github.com/vllm-project/vllm/issues/52300
  message: a package was built for CUDA {cuda}, and the installed PyTorch brings another CUDA runtime
  help: reinstall vllm and torch in a fresh environment, both from wheels for the same CUDA version, or use the official image

ffmpeg-missing:
  rule: missing-package
  says:
    Could not load libtorchcodec: torchcodec
    "No such file or directory: 'ffmpeg'": libc
    "No such file or directory: 'ffprobe'": libc
  example: "RuntimeError: Could not load libtorchcodec. Likely causes:"
  message: FFmpeg is missing, or torchcodec does not match the installed PyTorch
  help: install the system package `ffmpeg`, and the torchcodec release for your torch

binaries-do-not-match:
  rule: broken-installation
  says:
    "{library:w}: undefined symbol": ld.so
    "operator {library:w}::nms does not exist": PyTorch
  example: "ImportError: /opt/venv/lib/flash_attn_2_cuda.so: undefined symbol: _ZN3c105ErrorC2E"
  report: https://github.com/vllm-project/vllm/issues/2747
  message: "{library} was compiled for another version of PyTorch than the installed one"
  help: reinstall or uninstall that package; vllm needs exactly the torch version that it pins, so a fresh environment is surest

system-too-old:
  rule: broken-installation
  says: {"version `{version:w}' not found": ld.so}
  example: "ImportError: /lib64/libc.so.6: version `GLIBC_2.32' not found (required by flash_attn_2_cuda.so)"
  message: a package needs {version}, and the system's C or C++ library is older
  help: use a newer base image or the official one, or build that package on this system

system-library-missing:
  rule: missing-package
  says: {"{library:w}: cannot open shared object file": ld.so}
  example: "ImportError: libGL.so.1: cannot open shared object file: No such file or directory"
  message: the system library {library} is not installed
  help: install the system package that has it, such as libgl1 for libGL, or add its folder to `LD_LIBRARY_PATH`
  is_vague: true

no-cuda-compiler:
  rule: missing-package
  says:
    Could not find nvcc and default: flashinfer/jit
    "nvcc: not found": sh
    "nvcc: No such file or directory": sh
    "No such file or directory: 'ninja'": libc
  example: "RuntimeError: Could not find nvcc and default cuda_home='/usr/local/cuda' doesn't exist"
  report: https://github.com/vllm-project/vllm/issues/49497
  message: FlashInfer compiles a kernel on first use, and finds no `nvcc` or `ninja`
  help: >-
    install the CUDA toolkit and set `CUDA_HOME`, or install flashinfer-jit-cache; if the sampler asked for it,
    `VLLM_USE_FLASHINFER_SAMPLER=0` does without

no-c-compiler:
  rule: missing-package
  says:
    Failed to find C compiler: triton/runtime/build.py
    "Python.h: No such file or directory": gcc
    No working C++ compiler found: torch/_inductor/exc.py
  example: "RuntimeError: Failed to find C compiler. Please specify via CC environment variable."
  message: Triton compiles a helper on first use, and finds no C compiler or no Python headers
  help: install gcc and the Python headers (build-essential and python3-dev on Debian), or name a compiler in `CC`

kernel-build-failed:
  rule: broken-installation
  says: {Ninja build failed: flashinfer/jit}
  example: "RuntimeError: Ninja build failed. Ninja output:"
  report: https://github.com/flashinfer-ai/flashinfer/issues/4410
  message: FlashInfer could not compile a kernel
  help: >-
    the compiler's error follows this line; `nvcc` in `CUDA_HOME` must be of PyTorch's CUDA version, and
    flashinfer-jit-cache has the kernels ready-made
  may_pass: true

flashinfer-parts-differ:
  rule: broken-installation
  says: {does not match flashinfer version: flashinfer/jit}
  example: "RuntimeError: flashinfer-cubin version (0.6.4) does not match flashinfer version (0.6.6)."
  message: "{text}"
  help: install flashinfer-python, flashinfer-cubin and flashinfer-jit-cache in one version

library-of-another-version:
  rule: broken-installation
  says:
    "cannot import name {} from '{library:name}": CPython
    "Support for {library:w} v4 is deprecated and was removed": vllm >=0.24,<0.31
    "Voice cloning requires {library:name}>=": vllm_omni
  example: "ImportError: cannot import name 'AutoencoderKLFlux2' from 'diffusers' (/opt/venv/diffusers/__init__.py)"
  message: "the installed version of {library} is not one that the code was written for: {text}"
  help: install the version of {library} that this vllm-omni release requires; `pip check` shows conflicts

audio-extra-missing:
  rule: missing-package
  says: {"Please install vllm[{extra:w}] for": vllm}
  example: "ImportError: Please install vllm[audio] for audio support"
  report: https://github.com/vllm-project/vllm/issues/23232
  message: vLLM's optional packages for {extra} are not installed
  help: "`pip install 'vllm[{extra}]'`, with the version that you have"

module-missing:
  rule: missing-package
  says:
    "No module named '{module:name}": CPython
    "import of {module:name} halted": CPython
    "No package metadata was found for {module:name}": python/importlib/metadata
    "pip install {module:name}": vllm_omni
  example: "ModuleNotFoundError: No module named 's3tokenizer'"
  report: https://github.com/vllm-project/vllm-omni/issues/7038
  message: the Python package `{module}` is not installed
  help: install it in the engine's environment or image
  advice: package
  is_vague: true

command-missing:
  rule: missing-package
  says:
    "vllm: command not found": bash
    "vllm: not found": sh
    executable file not found in $PATH: Docker
    status=203/EXEC: systemd
  example: "start.sh: line 4: vllm: command not found"
  message: the command was not found
  help: install `vllm` and `vllm-omni`, and put their environment on the `PATH` or give the command's full path
