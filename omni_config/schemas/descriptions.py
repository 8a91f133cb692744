"""What an editor says of a key."""

from omni_config.releases.release import Release
from omni_config.text.meanings import meanings
from omni_config.text.wording import listing, show

_KINDS = {"llm": "LLM", "diffusion": "diffusion"}


def describe_key(release: Release, key: str) -> str:
    """Its meaning where we have one written, which stages take it, and its default."""
    kinds, words = release.keys.get(key, {}), [meanings().get(key, "")]
    used = [kind for kind, spec in kinds.items() if not spec.get("dropped")]
    if used:
        words.append(f"For {listing(_KINDS[kind] for kind in used)} stages.")
    elif kinds and key not in release.names("stage_reserved"):
        words.append("A stage accepts it, but never uses it.")
    defaults = {show(kinds[kind]["default"]) for kind in used if "default" in kinds[kind]}
    words += [f"Default: {default}." for default in defaults if len(defaults) == 1]
    return " ".join(words).strip()
