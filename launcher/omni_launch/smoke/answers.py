"""Read each endpoint's answer. Every reader returns a short description or raises `BadAnswer`."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from omni_launch.smoke.media import BadAnswer, describe_audio, describe_image, describe_video, from_base64

_END_OF_STREAM = "[DONE]"


@dataclass(frozen=True)
class HttpAnswer:
    content_type: str
    body: bytes

    @property
    def is_event_stream(self) -> bool:
        return self.content_type.startswith("text/event-stream")

    def event_data(self) -> list[str]:
        blocks = re.split(r"\r?\n\r?\n", self.body.decode(errors="replace"))
        events = ("\n".join(re.findall(r"^data: ?([^\r\n]*)", block, re.MULTILINE)) for block in blocks)
        return [event for event in events if event]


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
    audio: list[bytes] = field(default_factory=list)
    images: list[bytes] = field(default_factory=list)

    def add(self, message: dict[str, Any], modality: object) -> None:
        if audio := _member(message, "audio"):
            self.audio.append(from_base64(audio.get("data")))
        content = message.get("content")
        if isinstance(content, list):
            for part in _objects(message, "content"):
                if image := _member(part, "image_url"):
                    self.images.append(from_base64(image.get("url")))
                self.text += str(part.get("text") or "")
        elif modality == "audio":
            if content:
                self.audio.append(from_base64(content))
        else:
            self.text += str(content or message.get("reasoning") or message.get("reasoning_content") or "")


def read_chat(answer: HttpAnswer, outputs: Collection[str]) -> str:
    if answer.is_event_stream:
        events = answer.event_data()
        documents = [_json_object(event) for event in events if event != _END_OF_STREAM]
        if events[-1:] != [_END_OF_STREAM]:
            raise BadAnswer(f"the stream ended without {_END_OF_STREAM}")
    else:
        documents = [_json_object(answer.body)]
    content = _ChatContent()
    for document in documents:
        for choice in _objects(document, "choices"):
            if choice.get("finish_reason") in ("error", "abort"):
                raise BadAnswer(f"the answer finished with `{choice['finish_reason']}`")
            content.add(_member(choice, "delta" if answer.is_event_stream else "message"), document.get("modality"))
    found = {}
    if content.text:
        found["text"] = f"{len(content.text)} characters"
    if content.audio:
        found["audio"] = describe_audio(*content.audio)
    if content.images:
        found["image"] = ", ".join(map(describe_image, content.images))
    if missing := [output for output in outputs if output not in found]:
        raise BadAnswer(f"the answer holds no {' and no '.join(missing)}")
    if not found:
        raise BadAnswer("the answer is empty")
    return ", ".join(found.values())


def read_audio(answer: HttpAnswer, outputs: Collection[str]) -> str:
    if not answer.is_event_stream:
        return describe_audio(answer.body)
    events = [_json_object(event) for event in answer.event_data() if event != _END_OF_STREAM]
    if not events or events[-1].get("type") != "speech.audio.done":
        raise BadAnswer("the stream ended without speech.audio.done")
    chunks = [from_base64(event.get("audio")) for event in events if event.get("type") == "speech.audio.delta"]
    return describe_audio(b"".join(chunks))


def read_image(answer: HttpAnswer, outputs: Collection[str]) -> str:
    if answer.content_type.startswith("image/"):
        return describe_image(answer.body)
    images = _objects(_json_object(answer.body), "data")
    if not images:
        raise BadAnswer("the answer holds no image")
    return ", ".join(describe_image(from_base64(image.get("b64_json"))) for image in images)


def read_video(answer: HttpAnswer, outputs: Collection[str]) -> str:
    return describe_video(answer.body)
