"""Keeps the replicas of one deployment out of the frontend of another.

The engine's frontend takes whichever replica reaches its master port, and compares nothing. Here a replica adds its
identity to its registration, and the frontend looks at that before the engine sees the message.
"""

import functools
import json
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import msgspec

from omni_live.hooks import owner_and_name
from omni_live.identity import Identity, refusal, with_weights

_STARTUP = "vllm_omni.engine.stage_engine_startup"
_IDENTITY = "omni_live_identity"
_SEALED = "omni_live_sealed"
_REFUSAL = "omni_live_refusal"


class Registration:
    def __init__(self, identity: Identity) -> None:
        self._identity = identity

    def install(self) -> None:
        startup, _ = owner_and_name(f"{_STARTUP}:msgspec")
        server, _ = owner_and_name(f"{_STARTUP}:OmniMasterServer._handle_registration")
        handle = server._handle_registration
        server._handle_registration = lambda instance, socket: self._screen(functools.partial(handle, instance), socket)
        # The engine builds, sends and reads a registration in one function, whose codec is the only way in.
        startup.msgspec = SimpleNamespace(msgpack=SimpleNamespace(encode=self._encode, decode=_decode))

    @functools.cached_property
    def _full_identity(self) -> Identity:
        return with_weights(self._identity)

    def _encode(self, message: dict[str, Any]) -> Any:
        if "stage_config" not in message:  # The frontend's answer.
            return msgspec.msgpack.encode(message)
        if self._identity.get("launch"):
            # A frontend without this plugin is not ours, and ignores a message in which it finds no stage.
            return msgspec.msgpack.encode({_IDENTITY: json.dumps(self._identity), _SEALED: message})
        return msgspec.msgpack.encode({_IDENTITY: json.dumps(self._full_identity), **message})

    def _screen(self, handle: Callable[[Any], Any], socket: Any) -> Any:
        frames = socket.recv_multipart()
        try:
            message = msgspec.msgpack.decode(frames[-1], type=dict[str, Any])
            replica = _identity_in(message)
        except (ValueError, TypeError, msgspec.DecodeError):
            return None
        if reason := refusal(self._identity if replica.get("launch") else self._full_identity, replica):
            print(f"WARNING omni_live refused a replica, because {reason}.", file=sys.stderr, flush=True)
            socket.send_multipart([frames[0], msgspec.msgpack.encode({_REFUSAL: reason})])
            return None
        frames[-1] = msgspec.msgpack.encode(message.get(_SEALED, message))
        return handle(SimpleNamespace(recv_multipart=lambda: frames, send_multipart=socket.send_multipart))


def _decode(data: bytes) -> Any:
    message = msgspec.msgpack.decode(data)
    if _REFUSAL in message:
        raise RuntimeError(f"The frontend at the master address refuses this replica, because {message[_REFUSAL]}.")
    return message


def _identity_in(message: dict[str, Any]) -> Identity:
    if _IDENTITY in message:
        identity: Identity = msgspec.convert(json.loads(message[_IDENTITY]), Identity)
        return identity
    # A replica that `vllm serve` started alone tells only its model.
    match message:
        case {"stage_config": {"model_config": {"model": str(model)}}}:
            return Identity(model=model)
    return Identity()
