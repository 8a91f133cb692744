"""Tells from a file's name and a glance at its bytes which reader it needs, without importing one."""

import os
import re

from omni_config.project.tree import Tree

YAML_SUFFIXES = (".yaml", ".yml")
STDIN = "<stdin>"
COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_KIND_OF_SUFFIX = {
    **dict.fromkeys(("sh", "bash", "zsh", "ksh", "sbatch", "slurm", "sl", "batch", "sub", "job", "pbs"), "script"),
    **dict.fromkeys(("yaml", "yml"), "manifest"),
    **dict.fromkeys(("md", "markdown", "mdx"), "markdown"),
    **dict.fromkeys(("dockerfile", "containerfile"), "dockerfile"),
    "py": "python",
    "service": "unit",
    "conf": "unit",
}
# Compiled on first use, which the check of a deploy file never comes to.
_SHEBANG = rb"(\xef\xbb\xbf)?#!.*\b(ba|da|k|z)?sh\b"
_KUBERNETES = rb"""(?m)^[ \t{-]*["']?containers["']?[ \t]*:|[{,] *"?containers"?:"""
_COMPOSE = rb"""(?m)^["']?services["']?[ \t]*:"""
_WORKFLOW = rb"""(?m)(^|\r|\xef\xbb\xbf)["']?jobs["']?[ \t]*:"""
_PYTHON_SERVES = (
    rb"--omni|omni[-_]launch|vllm-omni\W+serve|\b(Async)?Omni(\(| as )"
    rb"|vllm_omni\.entrypoints\.(cli\.main|openai\.api_server)"
)
_TEMPLATE = rb"\{\{-|\{\{ *(\$?\.(Values|Release|Chart|Files)|include|if|range|with|toYaml|tpl|define)\b"


def kind_by_name(path: str) -> str | None:
    """`script`, `dockerfile`, `manifest`, `unit`, `python` or `markdown`. A name without a suffix may be a script's."""
    folder, name = os.path.split(path.lower())
    _, dot, suffix = name.rpartition(".")
    if suffix == "conf":
        return "unit" if folder.endswith(".service.d") else None
    if dot and suffix in _KIND_OF_SUFFIX:
        return _KIND_OF_SUFFIX[suffix]
    if name.startswith(("dockerfile", "containerfile")):
        return None if suffix == "dockerignore" else "dockerfile"
    return None if dot else "bare"


def kind_of(path: str, content: bytes) -> str | None:
    """None unless it is a kind of file that can hold a command."""
    kind = kind_by_name(path)
    if path.endswith(STDIN):
        return kind_of_snippet(content)
    if kind == "manifest" and is_workflow(content):
        return "workflow"
    if kind == "manifest" or path.endswith(".json"):
        only_includes = b"include:" in content and is_compose_file(path)
        return "manifest" if only_includes or is_manifest(content) else None
    if kind in (None, "bare"):
        return "script" if re.match(_SHEBANG, content) else None
    return kind


def kind_of_snippet(content: bytes) -> str | None:
    """For text that has no name: a here-document, or a code block that names no language."""
    if re.match(_SHEBANG, content):
        return "script"
    if re.search(rb"(?m)^\s*ExecStart=", content):
        return "unit"
    if re.search(rb"(?m)^\s*FROM \S", content) and re.search(rb"(?m)^\s*(CMD|ENTRYPOINT) ", content):
        return "dockerfile"
    if is_workflow(content):
        return "workflow"
    return "manifest" if is_manifest(content) else None


def is_workflow(content: bytes) -> bool:
    return b"runs-on" in content and bool(re.search(_WORKFLOW, content))


def is_manifest(content: bytes) -> bool:
    content = content.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").replace(b"\r", b"\n")
    return (b"containers" in content and bool(re.search(_KUBERNETES, content))) or (
        b"services" in content and bool(re.search(_COMPOSE, content))
    )


def is_compose_file(path: str) -> bool:
    return os.path.basename(path) in COMPOSE_FILES or is_compose_overlay(path)


def is_compose_overlay(path: str) -> bool:
    return bool(re.search(r"^(docker-)?compose[.-][\w.-]+\.ya?ml$", os.path.basename(path)))


def may_serve(kind: str, content: bytes) -> bool:
    """False for most files of a repository, which then need no parsing."""
    if kind == "python":
        return b"omni" in content and bool(re.search(_PYTHON_SERVES, content))
    plain = content.replace(b"\0", b"").lower()
    if b"omni" in plain:
        return kind != "script" or any(word in plain for word in (b"serve", b"--omni", b"docker", b"podman", b".sh"))
    # The command may stand in a script, a Dockerfile or a ConfigMap that this file names.
    if kind == "script":
        return b"sbatch" in plain and (b".sh" in plain or b"sbatch " in plain.replace(b"#sbatch", b""))
    return b".sh" in plain or (kind == "manifest" and any(it in plain for it in (b"build:", b"include:", b"extends:")))


def is_template(path: str, content: bytes, tree: Tree) -> bool:
    """Whether it is YAML that Helm has yet to render."""
    if b"{{" not in content or not path.lower().endswith(YAML_SUFFIXES):
        return False
    outside_comments = re.sub(rb"(?m)^[ \t]*#.*", b"", content)
    in_chart = any("Chart.yaml" in tree.entries(folder)[1] for folder in tree.folders_above(path))
    return b"{{" in outside_comments if in_chart else bool(re.search(_TEMPLATE, outside_comments))
