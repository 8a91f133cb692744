"""Read each endpoint's answer. Every reader returns what it holds or raises `BadAnswer`."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from omni_launch.smoke.media import BadAnswer, audio_seconds, describe_image, describe_video, from_base64
from omni_launch.smoke.pace import Clip, Content, clips_of_one_file

_END_OF_STREAM = "[DONE]"
_LENGTH_BYTES = 4


@dataclass(frozen=True)
class HttpAnswer:
    content_type: str
    body: bytes
    arrivals: Sequence[tuple[int, float]] = ()
    """For each piece of the body, how many bytes had come with it, and after how many seconds."""

    @property
    def is_event_stream(self) -> bool:
        return self.content_type.startswith("text/event-stream")

    def arrival_of(self, end: int) -> float:
        """When the first `end` bytes were there."""
        index = bisect_left(self.arrivals, (end, 0))
        return self.arrivals[index][1] if index < len(self.arrivals) else 0

    def events(self) -> list[tuple[float, str]]:
        """The arrival and the data of each."""
        events, end = [], 0
        for block in re.split(rb"(\r?\n\r?\n)", self.body):
            end += len(block)
            if data := b"\n".join(re.findall(rb"^data: ?([^\r\n]*)", block, re.MULTILINE)):
                events.append((self.arrival_of(end), data.decode(errors="replace")))
        return events


def error_message(body: bytes | str) -> str:
    """The message of an OpenAI or FastAPI error body, on one printable line."""
    text = body.decode(errors="replace") if isinstance(body, bytes) else body
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        message = text
    for key in ("error", "detail", "message"):
        if isinstance(message, dict) and message.get(key):
            message = message[key]
    return "".join(filter(str.isprintable, " ".join(str(message).split())))[:400]


def _json_object(text: bytes | str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        raise BadAnswer("the answer is not JSON") from None
    if not isinstance(document, dict):
        raise BadAnswer("the answer is not a JSON object")
    if document.get("error"):
        raise BadAnswer(f"the answer reports an error: {error_message(text)}")
    return document


def _objects(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = document.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadAnswer(f"`{key}` in the answer is not a list of objects")
    return items


def _member(document: dict[str, Any], key: str) -> dict[str, Any]:
    member = document.get(key) or {}
    if not isinstance(member, dict):
        raise BadAnswer(f"`{key}` in the answer is not an object")
    return member


@dataclass
class _ChatContent:
    text: str = ""
    first_text_s: float | None = None
    clips: list[Clip] = field(default_factory=list)
    images: list[bytes] = field(default_factory=list)

    def add(self, message: dict[str, Any], modality: object, arrived_s: float) -> None:
        if audio := _member(message, "audio"):
            self.clips.append(Clip(arrived_s, audio_seconds(from_base64(audio.get("data")))))
        content = message.get("content")
        if isinstance(content, list):
            for part in _objects(message, "content"):
                if image := _member(part, "image_url"):
                    self.images.append(from_base64(image.get("url")))
                self.text += str(part.get("text") or "")
        elif modality == "audio":
            if content:
                self.clips.append(Clip(arrived_s, audio_seconds(from_base64(content))))
        else:
            self.text += str(content or message.get("reasoning") or message.get("reasoning_content") or "")
        if self.text and self.first_text_s is None:
            self.first_text_s = arrived_s


def read_chat(answer: HttpAnswer, outputs: Collection[str]) -> Content:
    if answer.is_event_stream:
        events = answer.events()
        documents = [(arrived_s, _json_object(data)) for arrived_s, data in events if data != _END_OF_STREAM]
        if not events or events[-1][1] != _END_OF_STREAM:
            raise BadAnswer(f"the stream ended without {_END_OF_STREAM}")
    else:
        documents = [(answer.arrival_of(len(answer.body)), _json_object(answer.body))]
    content = _ChatContent()
    for arrived_s, document in documents:
        for choice in _objects(document, "choices"):
            if choice.get("finish_reason") in ("error", "abort"):
                raise BadAnswer(f"the answer finished with `{choice['finish_reason']}`")
            message = _member(choice, "delta" if answer.is_event_stream else "message")
            content.add(message, document.get("modality"), arrived_s)
    found = {}
    if content.text:
        found["text"] = f"{len(content.text)} characters"
    if content.clips:
        found["audio"] = _describe_audio(content.clips)
    if content.images:
        found["image"] = ", ".join(map(describe_image, content.images))
    if missing := [output for output in outputs if output not in found]:
        raise BadAnswer(f"the answer holds no {' and no '.join(missing)}")
    if not found:
        raise BadAnswer("the answer is empty")
    return Content(", ".join(found.values()), content.first_text_s, content.clips)


def read_audio(answer: HttpAnswer, outputs: Collection[str]) -> Content:
    if answer.is_event_stream:
        events = [(arrived_s, _json_object(data)) for arrived_s, data in answer.events() if data != _END_OF_STREAM]
        if not events or events[-1][1].get("type") != "speech.audio.done":
            raise BadAnswer("the stream ended without speech.audio.done")
        deltas = [(arrived_s, event) for arrived_s, event in events if event.get("type") == "speech.audio.delta"]
        pieces = [(arrived_s, from_base64(event.get("audio"))) for arrived_s, event in deltas]
    else:
        ends = [end for end, _ in answer.arrivals] or [len(answer.body)]
        pieces = [(answer.arrival_of(end), answer.body[start:end]) for start, end in pairwise([0, *ends])]
    file = b"".join(piece for _, piece in pieces)
    length_s = audio_seconds(file)
    header_bytes = file.index(b"data") + len(b"data") + _LENGTH_BYTES
    clips = clips_of_one_file([(arrived_s, len(piece)) for arrived_s, piece in pieces], length_s, header_bytes)
    return Content(_describe_audio(clips), clips=clips)


def _describe_audio(clips: Sequence[Clip]) -> str:
    return f"{sum(clip.length_s for clip in clips):.2f} s of audio"


def read_image(answer: HttpAnswer, outputs: Collection[str]) -> Content:
    if answer.content_type.startswith("image/"):
        return Content(describe_image(answer.body))
    images = _objects(_json_object(answer.body), "data")
    if not images:
        raise BadAnswer("the answer holds no image")
    return Content(", ".join(describe_image(from_base64(image.get("b64_json"))) for image in images))


def read_video(answer: HttpAnswer, outputs: Collection[str]) -> Content:
    return Content(describe_video(answer.body))
