"""What the launcher and the plugin tell each other. Each message holds the whole state, so any may be lost.

A replica is known by its input address, as it is to the engine's coordinator.
"""

from typing import TypedDict


class Orders(TypedDict, total=False):
    serial: int
    cordon: list[str]
    """Replicas that get no new requests while their stage has another."""
    drop: list[str]
    """Replicas that the frontend lets go of, failing whatever they still hold."""


class ReplicaNews(TypedDict):
    up: bool
    requests: int
    drained: bool
    """Whether it is cordoned and its last request has ended."""


class News(TypedDict, total=False):
    serial: int
    """Of the orders that this answers."""
    addresses: list[str]
    """The replicas that this role has registered."""
    coordinator: str
    """Where they report to."""
    in_flight: int
    """Requests, streams and WebSockets."""
    asleep: bool
    replicas: dict[str, ReplicaNews]
    """Those attached to this frontend."""
    dropped: list[str]
    """Those of the orders that this answers."""
    missing: str
    """What this release lacks for retiring a replica."""


def down_event(stage_id: int, address: str) -> dict[str, object]:
    """What the engine's coordinator takes for a replica's goodbye."""
    return {"input_addr": address, "output_addr": "", "stage_id": stage_id, "event_type": "update", "status": "down"}
