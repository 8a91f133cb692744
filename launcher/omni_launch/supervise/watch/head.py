"""Watches one life of the head for the faults that no process exit reveals."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from omni_launch.contracts.errors import HostLost
from omni_launch.contracts.host import Host
from omni_launch.contracts.spec import HeadEndpoint, Lineup
from omni_launch.supervise.role import Role
from omni_launch.supervise.timing import Timing
from omni_launch.supervise.watch.endpoint import HealthWatch, work_done
from omni_launch.supervise.watch.membership import Membership
from omni_launch.supervise.watch.probe import Probe
from omni_launch.supervise.watch.routing import Routing
from omni_live.messages import News, Orders

# The server's own log line, for a head in which the plugin does not run.
_SLEEP_REQUEST = re.compile(r'"POST [^ "?]*/v1/omni/(sleep|wakeup)\S* HTTP/[\d.]+" 200')


class HeadWatch:
    def __init__(
        self, lineup: Lineup, endpoint: HeadEndpoint, timing: Timing, stage_cpu_seconds: Callable[[], float]
    ) -> None:
        stages = {spec.stages[0] for spec in lineup.processes if not spec.is_head}
        self.membership: Membership | Routing = Membership(stages)
        self.has_served = False
        """Until then the head waits for particular replicas, and no new one can take the place of a dead one."""
        self.news = News()
        """The plugin's latest."""
        self.serial = 0
        """Of the latest orders to the plugin."""
        self.unsteered: str | None = None
        """Why its replicas cannot be retired cleanly; known once it has served."""
        self.endpoint = endpoint
        self.probe: Probe | None = None
        self._lineup = lineup
        self._timing = timing
        self._stage_cpu_seconds = stage_cpu_seconds
        self._watch = HealthWatch(endpoint, timing.health_interval)
        self._ailing: tuple[str, float] | None = None
        self._is_listening = False
        """Until the head itself listens, whatever answers on its port is another server."""
        self._sleep_was_logged = False
        self._first_healthy_serial = 0

    @property
    def routing(self) -> Routing | None:
        return self.membership if isinstance(self.membership, Routing) else None

    @property
    def asleep(self) -> bool:
        return self.news.get("asleep", self._sleep_was_logged)

    @property
    def takes_requests(self) -> bool:
        return self.has_served and self._watch.health in ("healthy", "unknown") and not self.asleep

    def cancel(self) -> None:
        self._watch.cancel()
        self._cancel_probe()

    def listen(self, host: Host, head: Role, lines: Sequence[str], now: float) -> None:
        """Take in what the head has written and what its plugin says."""
        for line in lines:
            if isinstance(self.membership, Membership):
                self.membership.read(line, now)
            if request := _SLEEP_REQUEST.search(line):
                self._sleep_was_logged = request[1] == "sleep"
        if not self._is_listening and self._watch.health == "healthy":
            with suppress(HostLost):  # The next poll finds it out.
                self._is_listening = host.listens(head.key, self.endpoint.uds or self.endpoint.port)
        self.serial += 1
        orders = self.routing.orders() if self.routing else Orders()
        orders["serial"] = self.serial
        self.news = head.ask_plugin(host, orders) or self.news
        if self.routing and "replicas" in self.news:
            self.routing.take_news(self.news["replicas"], self.news["dropped"])

    def newly_ready(self, roles: Sequence[Role], now: float) -> list[Role]:
        replicas = [role for role in roles if not role.spec.is_head]
        attached = self.membership.newly_attached(replicas, now)
        healthy = self._watch.health == "healthy" and self._is_listening
        if self.has_served and attached and not healthy:
            # That answer is from before the replica came back.
            self._watch.cancel()
            self._watch = HealthWatch(self.endpoint, self._timing.health_interval)
        if self.has_served or not healthy or not self._decide_on_steering(replicas):
            return attached
        # The head opens its port only when every replica has attached, whatever its log has shown.
        self.has_served = True
        self.membership.newly_attached([], now)
        return [role for role in roles if role.state == "starting"]

    def let_go(self, roles: Sequence[Role]) -> bool:
        """Have the head drop these roles, unless it could not take their successors. Return whether it could."""
        timing, steered = self._timing, self.routing is not None
        if not self.has_served or any(role.spec.is_head for role in roles):
            return False
        if not (steered or all(role.attached and role.spec.recovery != "deployment" for role in roles)):
            return False
        for role in roles:
            limit = self._lineup.heartbeat_timeout + timing.grace + timing.margin
            if steered or role.spec.recovery == "replica-if-detached":
                limit = timing.release_limit if steered else timing.detach_limit
            self.membership.release(role, time.monotonic() + limit)
        return True

    def complaint(self) -> str | None:
        """Why the head cannot be trusted to serve right now."""
        if not self.membership.settled:
            return "the frontend is letting go of a replica"
        return {
            "healthy": None,
            "unknown": "waiting for /health",
            "unhealthy": "/health reports a stage without a live replica",
            "closed": "the HTTP port is closed",
            "silent": "/health does not answer",
        }[self._watch.health]

    def fault(self, now: float, *, roles_ready: bool) -> str | None:
        """Say what is wrong with the head, if it calls for a restart."""
        if not (roles_ready and self.has_served):
            self._ailing = None
            self._cancel_probe()
            return None
        if self._timing.probe and self.complaint() is None and not self.asleep:
            self.probe = self.probe or Probe(
                self._timing.probe, self._stage_cpu_seconds, lambda: work_done(self.endpoint)
            )
        else:
            self._cancel_probe()
        if self.probe and self.probe.verdict:
            return self.probe.verdict
        if (stage := self.membership.dropped_stage(now - self._timing.unhealthy_limit)) is not None:
            return f"dropped a replica of stage {stage} that had stopped reporting to it"
        return self._health_fault(now)

    def _decide_on_steering(self, replicas: Sequence[Role]) -> bool:
        """False while the plugin has yet to answer about the head as it is now, or the head cannot route yet."""
        listed = self.news.get("replicas", {})
        self._first_healthy_serial = self._first_healthy_serial or self.serial
        if replicas and all(role.addresses and role.addresses <= listed.keys() for role in replicas):
            # A head can miss its coordinator's first list, and holds every request until the next one.
            if not all(listed[address]["up"] for role in replicas for address in role.addresses):
                return False
            self.membership = Routing(listed)
        elif replicas and self.news and self.news["serial"] < self._first_healthy_serial:
            return False
        elif "missing" in self.news:
            self.unsteered = f"this release lacks what the omni_live plugin hooks into ({self.news['missing']})"
        elif replicas:
            self.unsteered = "the omni_live plugin does not run in the engine"
        return True

    def _health_fault(self, now: float) -> str | None:
        health = self._watch.health
        external = self._lineup.external_stages.values()
        # A stage that someone else runs is theirs to bring back, unless only a new head would accept it.
        if health in ("healthy", "unknown") or (health == "unhealthy" and external and "deployment" not in external):
            self._ailing = None
            return None
        if self._ailing is None or self._ailing[0] != health:
            self._ailing = (health, now)
        limit = self._timing.silent_limit if health == "silent" else self._timing.unhealthy_limit
        if now - self._ailing[1] < limit:
            return None
        symptom = {"silent": "left /health unanswered", "closed": "refused connections"}.get(health, "was unhealthy")
        return f"{symptom} for {limit:g} s"

    def _cancel_probe(self) -> None:
        if self.probe:
            self.probe.cancel()
            self.probe = None
