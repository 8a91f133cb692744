"""The supervisor's handle on one bundle of the placement group."""

import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from omni_launch.backends.ray.extension import Extension, lacking
from omni_launch.backends.ray.node import ACTOR_VARIABLES, NodeFacts, NodeHost
from omni_launch.backends.ray.resources import Bundle, amounts
from omni_launch.contracts.errors import HostLost, LaunchError
from omni_launch.contracts.host import Connections, RoleReport
from omni_launch.contracts.spec import Lineup, Needs, ProcessSpec
from omni_launch.machine.group import KILL_WAIT

_FIRST_ACTOR_SECONDS = 120.0
# These hold up the supervisor's loop, which has other nodes to watch.
_NEW_ACTOR_SECONDS = 20.0
_NEW_NODE_SECONDS = 3.0
_CALL_SECONDS = 20.0
_POLL_SECONDS = 0.5


class RayHost:
    """A `Host`. After a loss, `start` makes a new actor wherever Ray has moved the bundle."""

    def __init__(self, group: Any, index: int, bundle: Bundle, grace: float) -> None:
        self.address = ""
        self.silence_limit = Lineup.heartbeat_timeout
        """Ray can take a minute to call a silent node dead, and never notices a frozen actor."""
        self._group = group
        self._index = index
        self._bundle = bundle
        self._grace = grace
        self._key = uuid.uuid4().hex[:12]
        self._reports: dict[str, RoleReport] = {}
        self._pending_poll: tuple[Any, float] | None = None
        self._exchanges: dict[str, Any] = {}
        self._frontend_address: str | None = None
        self._needs: Needs | None = None
        self._extensions: list[Extension] = []
        self._actor: Any = self._new_actor()
        self._greeted = False

    def greet(self, seconds: float = _FIRST_ACTOR_SECONDS) -> NodeFacts:
        """Wait for the actor. One that is merely slow is kept for the next try."""
        try:
            facts: NodeFacts = ray.get(self._actor.facts.remote(), timeout=seconds)
        except GetTimeoutError:
            raise HostLost(f"Ray has not started a worker for it in {seconds:g} s") from None
        except RayError as error:
            self._discard_actor()
            raise HostLost(f"its Ray worker did not start: {_last_line(error)}") from None
        self.address, self._greeted = facts.address, True
        return facts

    def call(self, method: str, *arguments: Any, seconds: float = _CALL_SECONDS) -> Any:
        try:
            return self._result(self._send(method, *arguments), seconds)
        except GetTimeoutError:
            # What became of the call is unknown, so the actor cannot be trusted again.
            raise self._lose(f"Ray node {self.address} did not answer in {seconds:g} s") from None

    def grow(self, wanted: Mapping[str, int]) -> None:
        if more := lacking(wanted, self._bundle, self._extensions):
            self._extensions.append(Extension.reserve(self.address, more))

    def shrink(self, wanted: Mapping[str, int]) -> None:
        while self._extensions and not lacking(wanted, self._bundle, self._extensions[:-1]):
            self._extensions.pop().release()

    def has_folder(self, path: str) -> bool:
        """Safe beside the supervisor's own calls: a failure here does not count as the loss of the host."""
        try:
            return bool(ray.get(self._send("has_folder", path), timeout=_CALL_SECONDS))
        except RayError:
            raise HostLost(f"Ray node {self.address} does not answer") from None

    def preflight(self, needs: Needs) -> list[str]:
        return list(self.call("preflight", needs, seconds=_FIRST_ACTOR_SECONDS))

    def choose_port(self, flag: str, candidates: Sequence[int] = ()) -> int:
        return int(self.call("choose_port", flag, candidates))

    def keep_ports(self, needs: Needs) -> None:
        self._needs = replace(needs, thorough=False)
        self._send("keep_ports", needs)

    def prepare(self, spec: ProcessSpec) -> str | None:
        if spec.template_env is None:
            return None
        if not self._greeted:
            self._replace_actor()
        awaited: str | None = self.call("prepare", spec)
        return awaited

    def gpu_sizes(self) -> list[int | None]:
        try:
            return list(ray.get(self._send("gpu_sizes"), timeout=_CALL_SECONDS))
        except (RayError, HostLost):
            return []

    def begin_loading(self, spec: ProcessSpec) -> str | None:
        if not self._greeted:
            self._replace_actor()
        busy: str | None = self.call("begin_loading", replace(spec, env=spec.env | self._extended_devices()))
        return busy

    def end_loading(self, name: str) -> None:
        self._send("end_loading", name)

    def start(self, spec: ProcessSpec) -> int:
        if not self._greeted:
            self._replace_actor()
        if spec.is_head:
            self._frontend_address = self._frontend_address or self.address
            if self._frontend_address != self.address:
                raise HostLost(f"the frontend cannot leave its address, {self._frontend_address}")
        self._exchanges.pop(spec.name, None)
        pid = int(self.call("start", replace(spec, env=spec.env | self._extended_devices())))
        self._reports[spec.name] = RoleReport("running", None, (), ())
        return pid

    def stop(self, names: Sequence[str], grace: float) -> None:
        self._send("stop", list(names), grace)

    def poll(self, steady: bool) -> dict[str, RoleReport]:
        """A node that is slow to answer keeps its last reports, so that it does not stall the others."""
        now = time.monotonic()
        reference, sent = self._pending_poll = self._pending_poll or (self._send("poll", steady), now)
        try:
            self._reports |= self._result(reference, _POLL_SECONDS if sent == now else 0)
            self._pending_poll = None
        except GetTimeoutError:
            if now - sent > self.silence_limit:
                raise self._lose(f"Ray node {self.address} has not answered for {self.silence_limit:g} s") from None
        reports = {name: replace(report, address=self.address) for name, report in self._reports.items()}
        self._reports = {
            name: replace(each, output=(), notes=()) for name, each in reports.items() if each.phase != "gone"
        }
        return reports

    def exchange(self, name: str, message: str) -> str | None:
        """Keeps one call under way for each role, and gives the last one's result once that has come."""
        answer: str | None = None
        if name in self._exchanges:
            try:
                answer = self._result(self._exchanges[name], 0)
            except GetTimeoutError:
                return None
        self._exchanges[name] = self._send("exchange", name, message)
        return answer

    def listens(self, name: str, port: int | str) -> bool:
        return bool(self.call("listens", name, port))

    def connections(self, port: int | str) -> Connections | None:
        try:
            connections: Connections | None = self._result(self._send("connections", port), 2 * _POLL_SECONDS)
        except GetTimeoutError:
            raise HostLost(f"Ray node {self.address} is slow to answer") from None
        return connections

    def close(self) -> list[int]:
        try:
            return list(self.call("close", seconds=self._grace + KILL_WAIT + _CALL_SECONDS)) if self._greeted else []
        finally:
            self._discard_actor()
            self.shrink({})

    def _extended_devices(self) -> dict[str, str]:
        """The actor's own devices, and after them those of its extensions, which follow it to a new node."""
        for at, extension in enumerate(list(self._extensions)):
            if extension.address != self.address:
                self._extensions[at] = Extension.reserve(self.address, extension.resources)
                extension.release()
        added = [extension.devices for extension in self._extensions if extension.devices]
        masks = [self.call("devices"), *added] if added else []
        names = {name for mask in added for name in mask}
        return {name: ",".join(mask[name] for mask in masks if mask.get(name)) for name in names}

    def _new_actor(self) -> Any:
        resources = dict(self._bundle.resources)
        actor_class = ray.remote(NodeHost).options(
            num_cpus=resources.pop("CPU"),
            num_gpus=resources.pop("GPU", 0),
            resources=resources,
            runtime_env={"env_vars": ACTOR_VARIABLES},
            scheduling_strategy=PlacementGroupSchedulingStrategy(self._group, self._index),
        )
        return actor_class.remote(self._key, self._grace)

    def _replace_actor(self) -> None:
        self._actor = self._actor or self._new_actor()
        deadline = time.monotonic() + _NEW_NODE_SECONDS
        while not ray.util.placement_group_table(self._group)["bundles_to_node_id"].get(self._index):
            if time.monotonic() >= deadline:
                raise HostLost(f"no other Ray node can give it {amounts(self._bundle.resources)}")
            time.sleep(0.2)
        self.greet(_NEW_ACTOR_SECONDS)
        if self._needs:
            try:
                self.preflight(self._needs)  # The ports were the old actor's.
            except LaunchError as error:
                raise self._lose(str(error).rstrip(".")) from None

    def _send(self, method: str, *arguments: Any) -> Any:
        if not self._greeted:
            raise HostLost(f"its Ray worker on {self.address} is gone")
        return getattr(self._actor, method).remote(*arguments)

    def _result(self, reference: Any, seconds: float) -> Any:
        try:
            return ray.get(reference, timeout=seconds)
        except GetTimeoutError:
            raise
        except RayTaskError as error:
            if isinstance(error.cause, LaunchError):
                raise LaunchError(f"{self.address}: {error.cause}") from None
            raise self._lose(f"its Ray worker on {self.address} failed: {error.cause!r}") from None
        except RayError as error:
            if "node has died" in str(error):
                raise self._lose(f"Ray node {self.address} has died") from None
            raise self._lose(f"Ray node {self.address} or our worker on it has died") from None

    def _lose(self, reason: str) -> HostLost:
        self._discard_actor()
        return HostLost(reason)

    def _discard_actor(self) -> None:
        """Its guardian stops whatever it still runs."""
        if self._actor is not None:
            ray.kill(self._actor)
        self._actor, self._greeted, self._pending_poll, self._reports = None, False, None, {}
        self._exchanges.clear()


def _last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2].strip()
