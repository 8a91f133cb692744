"""What is mounted into a container."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from omni_config.project.filesystem import Filesystem, Missing, Mount, MountSource
from omni_config.project.words import Text

ANYWHERE = Mount("/", None)
"""Stands for a volume whose place is unknown."""


def with_volumes(files: Filesystem, volumes: Sequence[Mount]) -> Filesystem:
    """A deeper one lies on top, whatever their order, and of two in one place the later."""
    if ANYWHERE in volumes:
        files = replace(files.after_unknown_changes(), may_have_grown=True)
    placed = [it for it in volumes if it != ANYWHERE]
    return files.with_mounts(*sorted(placed, key=lambda mount: len(mount.target)))


def mounted_at(target: Text, source: MountSource) -> Mount:
    if target.known is None or not target.value.startswith("/"):
        return ANYWHERE
    return Mount(posixpath.normpath(target.value), None if target.is_optional else source)


def short_volume(volume: Text, host: Filesystem) -> list[Mount]:
    """`SOURCE:TARGET:MODE`. A target alone keeps what the image has there."""
    source, rest = volume.partition(":")
    if rest is None:
        return [ANYWHERE] if volume.unknown else []
    # A bare name is a volume that Docker keeps.
    is_bind = source.value.startswith((".", "/"))
    return [mounted_at(rest.partition(":")[0], bound(source, host) if is_bind else None)]


def bound(source: Text, host: Filesystem) -> MountSource:
    if not source.known or source.is_optional:
        return None
    found = host.find(source.value)
    return host.absolute(source.value) if isinstance(found, Missing) else found
