"""Looks for text in the source of an installed or unpacked release."""

import errno
import functools
import mmap
import os
import re
import signal
import sysconfig
from pathlib import Path

from packaging.specifiers import SpecifierSet

# Where one string literal ends and the next goes on.
_SEAM = re.compile(r"""["']\s*\n\s*f?["']""")
_COMPILED = ("safetensors", "hf_xet", "msgspec", "pydantic_core", "torch", "triton")


@functools.cache
def text_of(path):
    files = [path] if path.is_file() else sorted(it for it in path.rglob("*") if it.suffix in (".py", ".yaml"))
    return "\n".join(_SEAM.sub("", file.read_text("utf-8", "replace")) for file in files)


def holds(path, text):
    if path.suffix == ".so":
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content.find(text.encode()) >= 0
    return path.exists() and text in text_of(path)


def claimed_source(wording, packages, release):
    """The file or folder in which this release should have the wording. None if there is none to look into."""
    name, _, releases = wording.source.partition(" ")
    if name.startswith("python/"):
        return Path(sysconfig.get_path("stdlib"), name.removeprefix("python/"))
    is_package = (packages / name.partition("/")[0] / "__init__.py").exists()
    is_readable = is_package and name not in _COMPILED and releases[:1] in ("", "<", ">")
    return packages / name if is_readable and SpecifierSet(releases or ">=0.24").contains(release, True) else None


def phrases(wording):
    """Its literal parts, less the figures and quotes that the program fills in."""
    pieces = (piece for literal in wording.literals for piece in re.split(r"-\d+$|'", literal))
    return [piece.strip(" :.,()[]") for piece in pieces if len(piece.strip(" :.,()[]")) > 3]


def libc_messages():
    signals = [text for number in signal.Signals for text in (number.name, signal.strsignal(number))]
    return [*map(os.strerror, errno.errorcode), *signals]


def shows_defect(defect, packages):
    """Whether the code or the requirements of the release in this folder have the defect."""
    if defect.evidence:
        path = packages / "vllm_omni" / defect.evidence["in"]
        if "fixed" in defect.evidence:
            return not holds(path, defect.evidence["fixed"])
        return holds(path, defect.evidence["defective"])
    (metadata,) = packages.glob("vllm_omni-*.dist-info/METADATA")
    return not re.search(rf"(?m)^Requires-Dist: {defect.package}\b(?!.*extra ==)", metadata.read_text())
