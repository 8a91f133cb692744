"""Tells a model on the Hugging Face hub from one that is elsewhere."""

import os
import re

_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


def is_hub_id(model: str) -> bool:
    """Whether the engine would ask that hub for it: it is no path, no object store's URI and no ModelScope id."""
    uses_modelscope = os.environ.get("VLLM_USE_MODELSCOPE", "").strip().lower() == "true"
    return bool(_HUB_ID.fullmatch(model)) and not uses_modelscope and not os.path.exists(model)
