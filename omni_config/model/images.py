"""What the name of a container image says of its contents."""

import re

VERSION = r"(\d+\.\d+(?:\.\d+)?(?:(?:a|b|rc)\d+)?(?:\.post\d+)?(?:\.dev\d+)?)"

_RELEASE_IN_TAG = rf"(?:^|/)vllm[-_]omni[\w-]*:v?{VERSION}(?![\d.])"
_PUBLISHED = r"(?:(?:index\.)?docker\.io/)?vllm/vllm-(?:omni|openai)[\w-]*(?:[:@].*)?"


def release_in_tag(image: str) -> str | None:
    """Of vLLM-Omni, for an image that is named after it."""
    tag = re.search(_RELEASE_IN_TAG, image)
    return tag[1] if tag else None


def lacks_launcher(image: str) -> bool:
    """The vLLM project's own images do. Of any other image we cannot know."""
    return re.fullmatch(_PUBLISHED, image) is not None


def dockerfile_with_launcher(image: str) -> tuple[str, str]:
    """Its two lines, to be built in a clone of this project."""
    package = "/src" if "vllm-omni" in image else "'/src[serve]'"
    return f"FROM {image}", f"RUN --mount=type=bind,target=/src python3 -m pip install --no-cache-dir {package}"
