"""Which variables belong to the engine, and which values of a variable are plainly no secret."""

import re

# tests/engine/config/test_variables.py holds these against the engine's own list.
_OF_ONE_MODEL = (
    *("AR_DIFFUSION_", "COSMOS3_", "COSYVOICE3_", "DZ_PHASE_", "FASTVIDEO_", "HIGGS_AUDIO_", "INTERNVLA_", "MAGI2_"),
    *("MIMO_AUDIO_", "MING_", "MINICPMO_", "MOSS_TTS_", "NEMOTRON_", "OMNIVOICE_", "STEP_AUDIO2_", "XCODEC1_"),
    *("QWEN21_", "YUE2_"),
)
ENGINE_SETTINGS = (
    *("VLLM_", "HF_", "HUGGING_FACE_", "HUGGINGFACE_", "MODELSCOPE_", "PYTORCH_"),
    *("DIFFUSION_", "OMNI_DIFFUSION_", "SPEAKER_", "SAGE_ATTN_", "MINDIE_", *_OF_ONE_MODEL),
)
# These may be meant for the deployment, but as often describe the machine at hand.
MACHINE_SETTINGS = (
    *("CUDA_", "HIP_", "ROCR_", "HSA_", "ASCEND_", "MUSA_", "OMP_"),
    *("NCCL_", "HCCL_", "GLOO_", "UCX_", "NIXL_", "MOONCAKE_", "MORI_", "RDMA_", "AWS_", "S3_"),
    *("TORCH_", "TORCHINDUCTOR_", "TRITON_", "FLASHINFER_", "QUACK_", "TRANSFORMERS_", "TOKENIZERS_"),
)
_OUR_OWN = "OMNI_LAUNCH_"

_PATH = r"(?:/[a-z]+|~|\.\.?|\$\w+)(?:/[\w.@+$-]*)*"
_HARMLESS_UNDER_ANY_NAME = "|".join(
    (
        r"(?:[-+]?\d{1,10}(?:[.,:-] ?\d{1,10})*)?",  # Nothing, a number, an address, or a list of devices or ports.
        r"[A-Za-z][a-z]{0,6}|[A-Z]{1,7}",  # A short word, such as `true`, `spawn` or `DEBUG`.
        r"[A-Z]+(?:_[A-Z]+)+",  # A constant, such as FLASH_ATTN.
        rf"{_PATH}(?::{_PATH})*",
        r"\$\{[\w.:]+\}|\*\*\*",  # It only refers to a value, or is masked already.
    )
)
# Words and numbers, or a server's address. A URL's path or query may be a key.
_HARMLESS_AS_A_SETTING = r"[\w .,:;=^+$\[\]{}()<>-]*|\w+://[\w.:-]+/?"


def is_plainly_harmless(name: str, value: str) -> bool:
    """Any variable may hold a key, under any name, so a value is shown only for a reason."""
    if name.startswith(_OUR_OWN) or re.fullmatch(_HARMLESS_UNDER_ANY_NAME, value):
        return True
    is_setting = name.startswith(ENGINE_SETTINGS + MACHINE_SETTINGS)
    return is_setting and re.fullmatch(_HARMLESS_AS_A_SETTING, value) is not None
