"""Find out what a server makes when there is no plan to say so.

No route lists a pipeline's outputs, but the engine names them when it refuses a request. Asking that way comes first,
because a request sent to the wrong kind of model can reach its workers.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from omni_launch.smoke.client import RequestResult, SmokeError, send
from omni_launch.smoke.endpoints import Request, request_for_outputs

if TYPE_CHECKING:
    import httpx

_NO_SUCH_NAME = "omni-launch-smoke"


async def choose_request(client: "httpx.AsyncClient", extra: Mapping[str, Any], timeout: float | None) -> Request:
    image = await _ask(client, Request("image", extra={"model": _NO_SUCH_NAME}), timeout)
    if image.ok or "Model mismatch" in image.message:
        candidates = ["video", *(["speech"] if await _voices(client, timeout) else []), "image", "audio"]
    else:
        chat = await _ask(client, Request("chat", extra={"modalities": [_NO_SUCH_NAME], "max_tokens": 1}), timeout)
        listed = re.search(r"Supported modalities: ([\w, ]+)", chat.message)
        if listed and (request := request_for_outputs(listed[1].split(", "))):
            return request
        candidates = ["chat", "speech", "image", "video"]

    refusals = []
    for endpoint in candidates:
        (trial,) = await with_voices(client, [Request(endpoint, extra=extra)], timeout)
        outcome = await _ask(client, trial, timeout)
        if not _is_refusal(outcome):
            return Request(endpoint)
        refusals.append(f"\n  {endpoint}: {outcome.message}")
    raise SmokeError("every endpoint refused its request; choose one with --endpoint and --extra" + "".join(refusals))


async def with_voices(client: "httpx.AsyncClient", requests: Sequence[Request], timeout: float | None) -> list[Request]:
    """Name a voice in each speech request, since some models have no default one."""
    voices = await _voices(client, timeout) if any(map(_lacks_voice, requests)) else []
    return [
        replace(it, extra={"voice": voices[0], **it.extra}) if voices and _lacks_voice(it) else it for it in requests
    ]


def _lacks_voice(request: Request) -> bool:
    given = {*request.extra, *(request.own_body or ())}
    return request.endpoint == "speech" and given.isdisjoint({"voice", "speaker", "ref_audio", "task_type"})


async def _ask(client: "httpx.AsyncClient", request: Request, timeout: float | None) -> RequestResult:
    outcome = await send(client, request, timeout)
    if outcome.status in (401, 403):
        raise SmokeError(f"{outcome.message}; give the server's key with --api-key or VLLM_API_KEY")
    if outcome.failure == "unreachable":
        raise SmokeError(outcome.message)
    if outcome.failure == "hang":
        raise SmokeError(f"the first {request.endpoint} request hung: {outcome.message}")
    return outcome


def _is_refusal(outcome: RequestResult) -> bool:
    """Whether the server lacks the endpoint. One that has it and fails must not be passed over for another."""
    lacks_stage = re.search(r"No (diffusion|final video output) stage|not (initialized|support)", outcome.message)
    return outcome.status in (400, 404, 405, 422, 501) or (outcome.status == 503 and lacks_stage is not None)


async def _voices(client: "httpx.AsyncClient", timeout: float | None) -> list[str]:
    """The model's own voices; a user's uploads need another kind of request."""
    import httpx

    try:
        async with asyncio.timeout(min(timeout or 10, 10)):
            listing = (await client.get("/v1/audio/voices")).json()
        skipped = {"default"} | {voice["name"].lower() for voice in listing.get("uploaded_voices", [])}
        return [voice for voice in listing["voices"] if voice.lower() not in skipped]
    except (TimeoutError, httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError):
        return []
