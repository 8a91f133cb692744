"""Run as a script: resolves the interpolations named on standard input, within a budget of time and memory."""

import contextlib
import os
import pickle
import re
import sys
import warnings
from typing import Any

_MEMORY_BYTES = 256 * 1024 * 1024


class _Variables(dict[str, str | None]):
    def __getitem__(self, name: str) -> str:
        if (value := super().__getitem__(name)) is None:
            # It is set to something unknown. After a KeyError, OmegaConf would take the default.
            raise ValueError(f"Environment variable '{name}' not found")
        return value


def _limit_resources() -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource
        import signal

        signal.setitimer(signal.ITIMER_PROF, 1.0)
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))


def _resolve(
    document: Any, routes: list[tuple[Any, ...]], environment: dict[str, str | None] | None
) -> tuple[list[Any], dict[Any, str], tuple[Any, str] | None]:
    """The values, the unset variable that each of some needs, and where and why it failed."""
    from omegaconf import OmegaConf, grammar_parser
    from omegaconf.errors import OmegaConfBaseException

    _limit_resources()
    # Set only now, so that the input's variables have no say in which code is loaded.
    os.environ = _Variables({**os.environ, **(environment or {})})  # type: ignore[assignment]  # noqa: B003
    values: list[Any] = []
    unset = {}
    route: tuple[Any, ...] = ()
    try:
        # Parsed one by one first, because a failure while building the config does not say where it was.
        for route in routes:
            grammar_parser.parse(_follow(document, route))
        config = OmegaConf.create(document)
        for route in routes:
            try:
                value = _follow(config, route)
                values.append(OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value)
            except OmegaConfBaseException as error:
                variable = re.search("Environment variable '([^']*)' not found", str(error))
                if variable is None or environment is None:
                    raise
                values.append(None)
                unset[route] = variable[1]
    except (OmegaConfBaseException, RecursionError) as error:
        if "MemoryError" in str(error):
            raise
        return [], {}, (route, str(error).partition("\n")[0])
    return values, unset, None


def _follow(container: Any, route: tuple[Any, ...]) -> Any:
    for step in route:
        container = container[step]
    return container


def main() -> None:
    warnings.simplefilter("ignore")
    document, routes, byte_limit, environment = pickle.load(sys.stdin.buffer)
    result = _resolve(document, routes, environment)
    if len(repr(result)) > byte_limit:
        sys.exit(1)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
