"""What an export makes of its image."""

from omni_config.model.images import dockerfile_with_launcher, lacks_launcher, release_in_tag
from omni_launch.contracts.errors import LaunchError
from omni_launch.export.quoting import require_valid


def release_to_check(image: str, target: str | None) -> str | None:
    """`--target` wins, since a tag of the user's may count their own versions."""
    if lacks_launcher(require_valid("--image", image)):
        lines = "".join(f"\n  {line}" for line in dockerfile_with_launcher(image))
        raise LaunchError(
            f"The pods run omni-launch, which {image} lacks. Build this in a clone of omni-config, "
            f"and give that image:{lines}"
        )
    return target or release_in_tag(image)


def release_notes(image: str, checked_for: str) -> list[str]:
    tagged = release_in_tag(image)
    if tagged is None:
        return [f"the pods start only if {image} holds vLLM-Omni {checked_for}; --target names another release"]
    if tagged != checked_for:
        return [f"the tag of {image} says {tagged}, but the pods start only if it holds vLLM-Omni {checked_for}"]
    return []
