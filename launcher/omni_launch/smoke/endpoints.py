"""What to send to each endpoint, and which endpoint a pipeline answers on."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from omni_launch.smoke import answers
from omni_launch.smoke.pace import Content

# What the engine calls the pipeline of a diffusion model that has no registry entry.
_GENERIC_DIFFUSION = "generic_diffusion"


@dataclass(frozen=True)
class Endpoint:
    path: str
    body: Mapping[str, Any]
    read: Callable[[answers.HttpAnswer, Collection[str]], Content]
    streams: bool = False
    is_form: bool = False


# The smallest requests that still pass through every stage.
_PICTURE = {"prompt": "A red boat on a lake", "size": "256x256", "num_inference_steps": 2}
ENDPOINTS = {
    "chat": Endpoint(
        "/v1/chat/completions",
        # Random weights may stop at the first token, which would read as an empty answer.
        {"messages": [{"role": "user", "content": "Say hello."}], "min_tokens": 4, "max_tokens": 16},
        answers.read_chat,
        streams=True,
    ),
    "speech": Endpoint(
        "/v1/audio/speech", {"input": "Hello, world.", "response_format": "wav"}, answers.read_audio, streams=True
    ),
    "audio": Endpoint(
        "/v1/audio/generate",
        {"input": "Rain on a roof", "response_format": "wav", "audio_length": 1.0, "num_inference_steps": 2},
        answers.read_audio,
    ),
    "image": Endpoint("/v1/images/generations", {**_PICTURE, "response_format": "b64_json"}, answers.read_image),
    "video": Endpoint("/v1/videos/sync", {**_PICTURE, "num_frames": 9}, answers.read_video, is_form=True),
}


@dataclass(frozen=True)
class Request:
    """One kind of request."""

    endpoint: str
    outputs: tuple[str, ...] = ()
    """What a chat answer has to hold: text, audio or both."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields laid over the endpoint's body; None removes one."""
    stream: bool = False
    own_body: Mapping[str, Any] | None = None
    """The user's, in place of the endpoint's."""

    def body(self) -> dict[str, Any]:
        usual = ENDPOINTS[self.endpoint].body
        fields = dict(usual if self.own_body is None else self.own_body)
        if "response_format" in usual:  # No other format could be checked.
            fields["response_format"] = usual["response_format"]
        fields |= {**({"stream": True} if self.stream else {}), **self.extra}
        # The engine refuses a minimum above the maximum.
        if {"max_tokens", "max_completion_tokens"} & self.extra.keys():
            fields["min_tokens"] = self.extra.get("min_tokens")
        return {name: value for name, value in fields.items() if value is not None}

    def read(self, answer: answers.HttpAnswer) -> Content:
        asked = self.body().get("modalities")
        outputs = [output for output in self.outputs if not isinstance(asked, list) or output in asked]
        return ENDPOINTS[self.endpoint].read(answer, outputs)


def request_for_outputs(outputs: Collection[str | None]) -> Request | None:
    """The request that reaches the last stage of a pipeline with these outputs."""
    for picture in ("video", "image"):
        if picture in outputs:
            return Request(picture)
    if "text" in outputs:
        return Request("chat", ("text", "audio") if "audio" in outputs else ("text",))
    return Request("speech") if "audio" in outputs else None


def request_for(pipeline: str, outputs: Collection[str | None]) -> Request | None:
    """The request that exercises a pipeline; None if it gives no text, audio, image or video."""
    # Such a model makes sounds from a description; those that read text aloud have a pipeline of their own.
    if pipeline == _GENERIC_DIFFUSION and "audio" in outputs:
        return Request("audio")
    return request_for_outputs(outputs)
