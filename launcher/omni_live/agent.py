"""Answers the launcher for one role, be it a server, a frontend or a headless replica."""

import json
from contextlib import suppress
from typing import Any

from omni_live import gauges, hooks
from omni_live.messages import News, Orders
from omni_live.router import Router


class Agent:
    def __init__(self, identity: str | None) -> None:
        self._router = Router()
        self._addresses: list[str] = []
        self._coordinator = ""
        self._engine: Any = None
        self._http_server: Any = None
        self._missing: str | None = None
        with suppress(hooks.MissingHook):  # The launcher has other signs of these.
            hooks.install(self.server_hooks())
        with suppress(hooks.MissingHook):
            hooks.install(gauges.hooks())
        gauges.quieten()
        try:
            if identity:
                from omni_live.registration import Registration

                Registration(json.loads(identity)).install()
            hooks.install(self.replica_hooks())
        except hooks.MissingHook as error:
            self._missing = str(error)

    def server_hooks(self) -> dict[str, hooks.Hook]:
        return {
            "vllm_omni.entrypoints.async_omni:AsyncOmni.__init__": self._note_engine,
            "uvicorn:Server.__init__": self._note_http_server,
        }

    def replica_hooks(self) -> dict[str, hooks.Hook]:
        registration = "vllm_omni.engine.stage_engine_startup:register_stage_with_omni_master"
        return {registration: self._note_registration, **self._router.hooks()}

    def answer(self, message: str) -> str:
        orders: Orders = json.loads(message)
        news = News(serial=orders.get("serial", 0), addresses=self._addresses, coordinator=self._coordinator)
        with suppress(AttributeError):
            # A video job has no open request, and a WebSocket between two turns has nothing in the engine.
            news["in_flight"] = max(len(self._engine.request_states), len(self._http_server.server_state.tasks))
            news["asleep"] = bool(self._engine._paused or self._engine._sleeping_tags)
        if self._missing is None:
            try:
                news["replicas"], news["dropped"] = self._router.obey(orders), orders.get("drop", [])
            except (AttributeError, TypeError) as error:  # Only a running engine shows the names inside its objects.
                self._missing = str(error)
        if self._missing is not None:
            news["missing"] = self._missing
        return json.dumps(news)

    def _note_engine(self, _: None, engine: Any, *__: Any) -> None:
        self._engine = engine

    def _note_http_server(self, _: None, server: Any, *__: Any) -> None:
        self._http_server = server

    def _note_registration(self, response: Any, *_: Any) -> Any:
        with suppress(AttributeError):
            self._coordinator = response.coordinator_router_address or ""
            self._addresses.append(response.input_address)
        return response
