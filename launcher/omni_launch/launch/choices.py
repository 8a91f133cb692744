"""Chooses the ports that the user has left open."""

from collections.abc import Callable, Sequence

from omni_config import ServeFlags
from omni_launch.describe.layout import DEFAULT_PORT
from omni_launch.machine.ports import HeldPorts, looks_free

# Below the range from which the kernel hands out ports to clients.
_MASTER_PORTS = range(26000, 30000)


def with_chosen_port(serve_flags: Sequence[str], choose: Callable[[str], int]) -> list[str]:
    """Turn `--port 0` into a free port, which the engine would otherwise keep to itself."""
    tokens = [part for token in serve_flags for part in (("--port", "0") if token == "--port=0" else (token,))]
    for index, token in enumerate(tokens[:-1]):
        if (token, tokens[index + 1]) == ("--port", "0"):
            tokens[index + 1] = str(choose("--port"))
    return tokens


def choose_master_port(flags: ServeFlags, status_port: int | None, held: HeldPorts | None) -> int:
    """It follows from the HTTP port, so that a dry run, which holds nothing, tells the truth."""
    http_port = flags.get("port") or DEFAULT_PORT
    ports = [_MASTER_PORTS[(http_port + step) % len(_MASTER_PORTS)] for step in range(100)]
    ports = [port for port in ports if port not in (http_port, status_port)]
    return held.choose("--omni-master-port", ports) if held else next(filter(looks_free, ports), ports[0])
