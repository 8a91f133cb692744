"""Makes text safe for Kubernetes: as a name, as a container's argument, and as YAML."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from omni_config.text.wording import printable
from omni_launch.contracts.errors import LaunchError

# Of a label's 63 characters, the rest is for suffixes such as `-stage-0-1`.
LONGEST_NAME = 40

_LABEL = "[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_WORD = "[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = f"({_SUBDOMAIN}/)?{_WORD}"
_SIZE = (r"[0-9]+(\.[0-9]+)?([KMGT]i|[kMGT])", 12, "a size with its unit, such as 32Gi")
_FORMS = {
    "--name": (f"(?=[a-z]){_LABEL}", LONGEST_NAME, "lower-case letters, digits and '-', a letter first"),
    "--namespace": (_LABEL, 63, "lower-case letters, digits and '-'"),
    "--secret": (_SUBDOMAIN, 253, "lower-case letters, digits, '-' and '.'"),
    "--model-cache": (_SUBDOMAIN, 253, "the name of a PersistentVolumeClaim"),
    "--cpu-request": (r"[0-9]+(\.[0-9]{1,3}|m)?", 12, "cores, such as 4, 0.5 or 500m"),
    "--memory-request": _SIZE,
    "--model-cache-size": _SIZE,
    "--image-pull-secret": (_SUBDOMAIN, 253, "the name of a Secret"),
    "--node-selector": (f"{_LABEL_KEY}=({_WORD})?", 381, "a node's label as KEY=VALUE"),
    "--toleration": (
        f"{_LABEL_KEY}(=({_WORD})?)?(:(NoSchedule|PreferNoSchedule|NoExecute))?",
        398,
        "a taint as KEY[=VALUE][:NoSchedule|:PreferNoSchedule|:NoExecute]",
    ),
    "--gpu-resource": (f"{_SUBDOMAIN}/{_WORD}", 253, "the form vendor.com/device"),
    "--image": (r"[A-Za-z0-9\[][A-Za-z0-9_.:/@+\[\]-]*", 4096, "the form [REGISTRY/]NAME[:TAG]"),
    "--place": (_WORD, 63, "a node's kubernetes.io/hostname label"),
}
_PLAIN = re.compile(r"(--)?[A-Za-z/][A-Za-z0-9_./-]*")
# Kubernetes reads YAML 1.1 in full, where PyYAML leaves `y` and `n` bare.
_KEYWORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def require_valid(flag: str, value: str) -> str:
    pattern, longest, form = _FORMS[flag]
    if len(value) > longest or not re.fullmatch(pattern, value):
        raise LaunchError(
            f"Kubernetes cannot take `{printable(value)}` for {flag}: use {form}, in at most {longest} characters."
        )
    return value


def name_for(model: str) -> str:
    """A name that is valid for every kind of object."""
    last = model.rstrip("/").rpartition("/")[2]
    name = re.sub("[^a-z0-9]+", "-", last.lower()).strip("-")
    if not name[:1].isalpha():
        name = f"model-{name}".rstrip("-")
    if len(name) <= LONGEST_NAME and last.isascii():
        return name
    # Too much was lost to tell this model from its like.
    return f"{name[: LONGEST_NAME - 7].rstrip('-')}-{digest(last)[:6]}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def literal(text: str) -> str:
    """The kubelet expands `$(NAME)` in a container's arguments, and reads `$$` as `$`."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise LaunchError(f"Kubernetes takes only UTF-8 text, which `{printable(text)}` is not.") from None
    return text.replace("$", "$$")


class _ManifestDumper(yaml.SafeDumper):
    """Quotes whatever any YAML reader could take for something other than a string."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_plain = _PLAIN.fullmatch(text) and text.lower() not in _KEYWORDS
        style = None if is_plain else "|" if text.isascii() and "\n" in text else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_ManifestDumper.add_representer(str, _ManifestDumper.represent_text)


def manifest_yaml(documents: Iterable[Mapping[str, Any]]) -> str:
    return yaml.dump_all(documents, Dumper=_ManifestDumper, sort_keys=False, width=2**20)
