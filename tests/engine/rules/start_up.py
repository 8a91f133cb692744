"""The engine's own start-up checks, as far as they run without a model or a device."""

from tests.engine.config.oracle import IS_TYPED

if IS_TYPED:
    from tests.engine.rules.typed_start_up import start_up, starved_stages
else:
    from tests.engine.rules.dictionary_start_up import start_up, starved_stages

__all__ = ["start_up", "starved_stages"]
