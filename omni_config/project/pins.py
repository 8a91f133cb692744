"""How a requirement, a lock file or an image's name asks for a release of vLLM-Omni."""

import os
import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from omni_config.model import limits
from omni_config.model.images import VERSION, release_in_tag
from omni_config.model.nodes import Location
from omni_config.releases.selection import newest_within

if TYPE_CHECKING:
    from omni_config.project.words import Text

DEFAULT_BRANCH = "main"
REQUIREMENT_FILES = (
    *("requirements.txt", "uv.lock", "poetry.lock", "pdm.lock", "pylock*.toml", "Pipfile.lock", "pixi.lock"),
    *("pyproject.toml", "*requirements*.txt", "constraints*.txt", "*requirements*.in", "environment.yml"),
    *("environment.yaml", "pixi.toml", "Pipfile", "setup.cfg", "setup.py"),
)
"""Within one folder, the first of these that has a pin decides. A lock file says what a range has come to."""

# The patterns are compiled on first use, which most checks never come to.
_NAME = r"(?<![\w-])vllm[-_]omni"
_EXTRAS = r"(?:\[[\w, -]*\])?"
_EXACT = rf"(?P<version>{VERSION})(?:\.\*)?(?![\d*]|\.\d)"
_REF = r"(?P<ref>[\w./-]+)"
_BOUND = r"[<>!~]=? *\d[\w.*]*"
# From the most telling to the least: a project that takes the package from git may list a range too.
_REQUIREMENTS = (
    rf"""{_NAME}"? *[=:] *\{{[^{{}}]*?\b(?:tag|rev|branch|ref)"? *[=:] *["']{_REF}""",
    rf"""{_NAME}"\nversion = "{_EXACT}""",
    rf"{_NAME}(?:\.git)?@(?!git\+|https?:|file:){_REF}",
    rf"/{_NAME}/archive/(?:refs/(?:tags|heads)/)?{_REF}\.(?:zip|tar\.gz)",
    rf"{_NAME}-{_EXACT}(?:\+[\w.]+)?(?:-py3|-cp3|\.tar\.gz)",
    rf"{_NAME}{_EXTRAS} *\(?(?:===?|~=(?= *\d+\.\d+\.)) *{_EXACT}",
    rf"""{_NAME}"? *[=:] *(?:\{{[^{{}}]*?\bversion"? *[=:] *)?["'][=^~]*{_EXACT}""",
    rf"""git\+\S*/{_NAME}(?:\.git)?(?=[\s"'#]|$)""",
    rf"""{_NAME} *= *\{{ *git *=""",
    rf"""{_NAME}{_EXTRAS} *(?:= *["']|\()?(?P<range>{_BOUND}(?: *, *{_BOUND})*)""",
)
_VLLM_REQUIREMENT = rf"""(?<![\w/-])vllm{_EXTRAS}(?: *===? *|"\nversion = "){_EXACT}"""
_OFFICIAL_TAG = r"(?:^|/)vllm/vllm-omni[\w-]*:(?!latest)([\w.-]+)(?:@|$)"
# A release of vLLM-Omni runs only on the vLLM that has its number.
_VLLM_TAG = r"(?:^|/)vllm-(?:openai[\w-]*|ascend):v(\d+\.\d+)\."


class Pin(NamedTuple):
    """A release of vLLM-Omni that an image's tag or a requirement asks for."""

    version: str
    """Or the name of a commit or a branch."""
    stated_at: Location
    vllm: "Pin | None" = None
    """The release of vLLM that the same requirements or image ask for."""
    packages: frozenset[str] = frozenset()
    """What else they may install: every word of theirs, spelt as a package's name."""
    is_official_image: bool = False


def pinned_in(text: "Text") -> Pin | None:
    """The last requirement outside a comment, or the entry of a lock file."""
    for pattern in _REQUIREMENTS if "omni" in text.value else ():
        matches = [it for it in re.finditer(pattern, text.value, re.IGNORECASE) if not _is_in_a_comment(it)]
        if matches and (version := _version_of(matches[-1].groupdict())):
            return Pin(version, text.part(matches[-1]).location, vllm_pinned_in(text), packages_in(text))
    return None


def vllm_pinned_in(text: "Text") -> Pin | None:
    matches = [it for it in re.finditer(_VLLM_REQUIREMENT, text.value) if not _is_in_a_comment(it)]
    return Pin(matches[-1]["version"], text.part(matches[-1]).location) if matches else None


def packages_in(text: "Text") -> frozenset[str]:
    return frozenset(re.findall(r"[a-z][a-z0-9-]+", re.sub("#.*", "", text.value).lower().replace("_", "-")))


def pin_of_image(image: "Text") -> Pin | None:
    """A tag of the official image that is no release, such as `nightly`, is built from some commit."""
    if release := release_in_tag(image.value):
        return Pin(release, image.location, is_official_image=bool(re.search(_OFFICIAL_TAG, image.value)))
    if tag := re.search(_OFFICIAL_TAG, image.value):
        return Pin(tag[1], image.location)
    tag = re.search(_VLLM_TAG, image.value)
    return Pin(f"{tag[1]}.0", image.location, vllm=Pin(tag[1], image.location)) if tag else None


def version_of_ref(ref: str) -> str:
    """The release of a git tag; any other reference stands for itself."""
    release = re.fullmatch(rf"(?:refs/)?(?:tags/)?v?{VERSION}", ref)
    return release[1] if release else ref[:12] if re.fullmatch("[0-9a-f]{40}", ref) else ref


def is_a_requirement_file(path: str) -> bool:
    folder, name = os.path.split(path)
    if name.endswith((".txt", ".in", ".toml")):
        return os.path.basename(folder) == "requirements" or any(fnmatchcase(name, it) for it in REQUIREMENT_FILES)
    return name in REQUIREMENT_FILES


def may_hold_a_pin(path: str, content: bytes) -> bool:
    """False for most files, which then need no reader."""
    if is_a_requirement_file(path):
        return b"omni" in content or len(content) > limits.FILE_BYTES
    if "erfile" in os.path.basename(path).lower():
        return b"omni" in content or b"requirements" in content
    if b"vllm-omni" not in content and b"vllm_omni" not in content:
        return False
    return any(word in content for word in (b"/vllm-omni", b"image", b"pip", b"uv ", b"uvx "))


def _is_in_a_comment(match: re.Match[str]) -> bool:
    start = match.string.rfind("\n", 0, match.start()) + 1
    return bool(re.search(r"(^|\s)#", match.string[start : match.start()]))


def _version_of(parts: dict[str, str]) -> str | None:
    if "range" in parts:
        return newest_within(parts["range"])
    return parts.get("version") or version_of_ref(parts.get("ref", DEFAULT_BRANCH))
