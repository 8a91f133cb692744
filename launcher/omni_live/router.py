"""Steers a frontend's requests away from a replica, and makes it let go of one.

The engine has no draining state: a replica that leaves the coordinator's list loses its requests, and one that dies
stays on the list until its heartbeats are missed.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from omni_live.hooks import Hook
from omni_live.messages import Orders, ReplicaNews, down_event

# Another thread may have picked a replica just before the cordon, and not have recorded that yet.
_SETTLING_SECONDS = 0.25
_ATTACH_THREADS = 256
_NO_REPLICA = "omni-live"


class Router:
    def __init__(self) -> None:
        self._runtime: Any = None
        self._controller: Any = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._coordinator: Any = None
        self._cordoned_at: dict[str, float] = {}
        self._dropped: set[str] = set()
        self._released: set[str] = set()
        self._listed: dict[str, bool] = {}
        """Whether each replica that has ever been up still is."""

    def hooks(self) -> dict[str, Hook]:
        return {
            "vllm_omni.engine.stage_runtime:DistStageRuntime._create_remote_replica_client": self._note_client,
            "vllm_omni.engine.membership_controller:MembershipController.start": self._note_controller,
            "vllm_omni.engine.stage_pool:StagePool._collect_serviceable_replicas": self._without_cordoned,
        }

    def obey(self, orders: Orders) -> dict[str, ReplicaNews]:
        now = time.monotonic()
        self._cordoned_at = {address: self._cordoned_at.get(address, now) for address in orders.get("cordon", [])}
        self._dropped.update(orders.get("drop", []))
        replicas, listed = {}, dict.fromkeys(self._listed, False)
        for pool in self._controller._stage_pools if self._controller else []:
            up = {each.input_addr for each in pool._hub.get_replicas_for_stage(pool.stage_id).replicas}
            listed |= dict.fromkeys(up, True)
            bound = list(pool._affinity.values())
            for address in [pool._client_input_addr(client) for client in list(pool.clients) if client is not None]:
                settled = now - self._cordoned_at.get(address, now) >= _SETTLING_SECONDS
                requests = bound.count(address)
                replicas[address] = ReplicaNews(up=address in up, requests=requests, drained=settled and not requests)
                if address in self._dropped - self._released:
                    self._release(pool.stage_id, address)
        self._listed = listed
        if replicas and not listed:
            # The frontend has missed the first list. Any event makes the coordinator send it now, not in 5 s.
            self._report_down(0, _NO_REPLICA)
        return replicas

    def _is_gone(self, address: str) -> bool:
        """A replica that another launcher runs is never among the dropped, and only leaves the coordinator's list."""
        return address in self._dropped or not self._listed.get(address, True)

    def _release(self, stage_id: int, address: str) -> None:
        self._released.add(address)
        self._report_down(stage_id, address)
        # The frontend would follow the coordinator by itself, but only for a replica that it has once seen up.
        assert self._loop is not None
        asyncio.run_coroutine_threadsafe(self._controller.handle_unregister(stage_id, address), self._loop)

    def _report_down(self, stage_id: int, address: str) -> None:
        import zmq

        if self._coordinator is None:
            self._coordinator = zmq.Context().socket(zmq.DEALER)
            self._coordinator.setsockopt(zmq.LINGER, 0)
            self._coordinator.connect(self._runtime._get_coordinator_address())
        self._coordinator.send_json(down_event(stage_id, address))

    def _note_controller(self, watcher: Any, controller: Any, *_: Any) -> Any:
        self._loop = asyncio.get_running_loop()
        # A replica that dies while loading leaves a thread waiting for it for good, and the usual pool is small.
        self._loop.set_default_executor(ThreadPoolExecutor(_ATTACH_THREADS))
        self._controller = controller
        return watcher

    def _note_client(self, client: Any, runtime: Any, *_: Any) -> Any:
        self._runtime = runtime
        with suppress(AttributeError):  # Only diffusion clients have these.
            address = client.request_address
            client._request_socket = _ImpatientSocket(client._request_socket, lambda: self._is_gone(address))
            client.abort_requests_async = _sparing_the_dead(client.abort_requests_async)
        return client

    def _without_cordoned(self, candidates: list[Any], *_: Any) -> list[Any]:
        """Only a fresh pick comes here: a request that is bound to a replica stays on it."""
        if not (self._cordoned_at or self._dropped):
            return candidates
        alive = [each for each in candidates if each[0].input_addr not in self._dropped]
        return [each for each in alive if each[0].input_addr not in self._cordoned_at] or alive


def _sparing_the_dead(abort: Callable[[list[str]], Awaitable[None]]) -> Callable[[list[str]], Awaitable[None]]:
    """The engine aborts a request that it could not send, and an error from that would end the whole frontend."""
    from vllm.v1.engine.exceptions import EngineDeadError

    async def abort_if_alive(request_ids: list[str]) -> None:
        with suppress(EngineDeadError):
            await abort(request_ids)

    return abort_if_alive


class _ImpatientSocket:
    """The engine waits for ever to send to a dead diffusion replica, and every other request waits with it."""

    def __init__(self, socket: Any, is_gone: Callable[[], bool]) -> None:
        self._socket = socket
        self._is_gone = is_gone

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def send(self, data: bytes, flags: int = 0, **options: Any) -> Any:
        import zmq
        from vllm.v1.engine.exceptions import EngineDeadError

        while True:
            try:
                return self._socket.send(data, flags | zmq.NOBLOCK, **options)
            except zmq.Again:
                if self._is_gone():
                    raise EngineDeadError() from None
                if flags & zmq.NOBLOCK:
                    raise
                self._socket.poll(100, zmq.POLLOUT)
