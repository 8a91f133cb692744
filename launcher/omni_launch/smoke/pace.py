"""When an answer's first audio or token came, and whether a listener would have heard a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Clip(NamedTuple):
    """A piece of audio. Times count from the start of the request."""

    arrived_s: float
    length_s: float


@dataclass(frozen=True)
class Content:
    """What an answer held."""

    description: str
    first_text_s: float | None = None
    clips: Sequence[Clip] = ()

    @property
    def first_output_s(self) -> float | None:
        """The first audio if it speaks, else the first text."""
        return self.clips[0].arrived_s if self.clips else self.first_text_s

    @property
    def audio_s(self) -> float:
        return sum(clip.length_s for clip in self.clips)

    @property
    def gap_s(self) -> float | None:
        """How long a player that starts with the first clip falls silent in all. The engine calls it the underrun."""
        if not self.clips:
            return None
        gap, playable_until = 0.0, self.clips[0].arrived_s
        for clip in self.clips:
            gap = max(gap, clip.arrived_s - playable_until)
            playable_until += clip.length_s
        return gap


def clips_of_one_file(pieces: Sequence[tuple[float, int]], length_s: float, header_bytes: int) -> list[Clip]:
    """`pieces` are the arrival and size of each part of one WAV file. The header plays nothing."""
    sample_bytes = sum(size for _, size in pieces) - header_bytes
    clips = []
    for arrived_s, size in pieces:
        of_header = min(size, header_bytes)
        header_bytes -= of_header
        if size > of_header:
            clips.append(Clip(arrived_s, length_s * (size - of_header) / sample_bytes))
    return clips
