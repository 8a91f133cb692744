"""Run as a script: resolves the interpolations named on standard input, within a budget of time and memory."""

import contextlib
import pickle
import sys
import warnings
from typing import Any

_MEMORY_BYTES = 256 * 1024 * 1024


def _limit_resources() -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource
        import signal

        signal.setitimer(signal.ITIMER_PROF, 1.0)
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))


def _resolve(document: Any, routes: list[tuple[Any, ...]]) -> tuple[list[Any], tuple[Any, str] | None]:
    from omegaconf import OmegaConf, grammar_parser
    from omegaconf.errors import OmegaConfBaseException

    _limit_resources()
    values = []
    route: tuple[Any, ...] = ()
    try:
        # Parsed one by one first, because a failure while building the config does not say where it was.
        for route in routes:
            grammar_parser.parse(_follow(document, route))
        config = OmegaConf.create(document)
        for route in routes:
            value = _follow(config, route)
            values.append(OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value)
    except (OmegaConfBaseException, RecursionError) as error:
        if "MemoryError" in str(error):
            raise
        return [], (route, str(error).partition("\n")[0])
    return values, None


def _follow(container: Any, route: tuple[Any, ...]) -> Any:
    for step in route:
        container = container[step]
    return container


def main() -> None:
    warnings.simplefilter("ignore")
    document, routes, byte_limit = pickle.load(sys.stdin.buffer)
    result = _resolve(document, routes)
    if len(repr(result)) > byte_limit:
        sys.exit(1)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
