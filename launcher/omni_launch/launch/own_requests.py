"""The test requests that `serve` sends to its own run: `--smoke` and `--probe-interval`."""

import os
import threading
from collections.abc import Callable
from typing import Any

from omni_config import ServeFlags
from omni_launch.cli.display import Display
from omni_launch.contracts.spec import Lineup
from omni_launch.state.record import Status


def call_smoke(hook: str, flags: ServeFlags, lineup: Lineup) -> Any:
    from omni_launch.smoke import hooks

    assert lineup.endpoint is not None
    keys = flags.get("api_key") or os.environ.get("VLLM_API_KEY")
    return getattr(hooks, hook)(
        lineup.endpoint.url,
        pipeline=lineup.pipeline,
        outputs=lineup.outputs,
        api_key=keys[0] if isinstance(keys, list) else keys,
    )


class SmokeDisplay(Display):
    """Once armed, runs the smoke test when the run first becomes ready, and then stops the run."""

    passed = False
    _test: threading.Thread | None = None

    def arm(self, validate: Callable[[], bool], stop: Callable[[], None]) -> None:
        def test() -> None:
            try:
                self.passed = validate()
            finally:
                stop()

        self._test = threading.Thread(target=test, daemon=True)

    def show(self, status: Status) -> None:
        super().show(status)
        if self._test and status.state == "ready":
            self._test.start()
            self._test = None
