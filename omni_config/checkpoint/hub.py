"""Every look-up on the Hugging Face hub. Each has a deadline, so a stalled hub holds up nothing."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from omni_config.model.findings import refusal
from omni_config.text.wording import show

TIMEOUT_VARIABLE = "OMNI_CONFIG_HUB_TIMEOUT"

_DEFAULT_SECONDS = 5
_LONGEST_SECONDS = 10**6

Answer = TypeVar("Answer")


class Problem(Enum):
    """Why the hub gave no file. Each value follows the model's name in a sentence."""

    OFFLINE = "is not in the hub's cache here"
    LATE = f"got no answer from the hub in time ({TIMEOUT_VARIABLE} gives it more seconds)"
    FAILED = "could not be looked up on the hub"
    NOT_FOUND = "was not found on the hub, or is private and needs a token"
    NO_REVISION = "has no such revision on the hub"
    GATED = "is gated and needs a token"


class Hub:
    """The look-ups of one command. They share one deadline, and each is made once."""

    def __init__(self, seconds: float | None = None) -> None:
        """Without `seconds`, the environment sets the deadline."""
        self._seconds = seconds
        self._repositories: dict[tuple[str, str | None], Problem | None] = {}
        self._files: dict[tuple[str, str | None, str], Path | Problem | None] = {}

    @classmethod
    def offline(cls) -> "Hub":
        """It reads only the hub's cache."""
        return cls(seconds=0)

    @cached_property
    def _seconds_left(self) -> float:
        """Only waiting for the hub uses it up."""
        return _timeout() if self._seconds is None else self._seconds

    def ask(self, question: Callable[[], Answer]) -> Answer | None:
        """The result of calls to huggingface_hub; None if they fail, are late, or the network is forbidden.

        A late question is abandoned, not stopped, so any thread that it starts must be a daemon.
        """
        answer = self._ask(question)
        return None if isinstance(answer, Problem) else answer

    def fetch(self, model: str, name: str, revision: str | None = None) -> Path | Problem | None:
        """A small file of a repository, revalidated; None if it has none. Without an answer the cached one serves."""
        key = model, revision, name
        if key not in self._files:
            problem = self._repository_problem(model, revision)
            answer: Path | Problem | None = problem if problem else self._ask(lambda: _download(model, name, revision))
            self._files[key] = _from_cache(model, name, revision, answer) if isinstance(answer, Problem) else answer
        return self._files[key]

    def _ask(self, question: Callable[[], Answer]) -> Answer | Problem:
        if self._seconds_left == 0:
            return Problem.OFFLINE
        if self._seconds_left < 0:
            return Problem.LATE
        # Imported only here, and before the clock starts.
        import logging
        import threading
        from queue import Empty, SimpleQueue

        from huggingface_hub import constants, file_download  # noqa: F401

        if constants.HF_HUB_OFFLINE:
            return Problem.OFFLINE
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        answers: SimpleQueue[Answer | Problem] = SimpleQueue()

        def answer() -> None:
            try:
                answers.put(question())
            except Exception as error:  # The hub client's errors, and its HTTP library's, share no narrower base.
                answers.put(_problem_of(error))

        # The client retries for many minutes, and no argument bounds that.
        began = time.monotonic()
        threading.Thread(target=answer, daemon=True).start()
        try:
            return answers.get(timeout=self._seconds_left)
        except Empty:
            return Problem.LATE
        finally:
            self._seconds_left -= time.monotonic() - began

    def _repository_problem(self, model: str, revision: str | None) -> Problem | None:
        """One request that is never retried, so that a machine without a network does not sit out the deadline."""

        def knock() -> None:
            from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

            try:
                get_hf_file_metadata(hf_hub_url(model, "config.json", revision=revision), timeout=_LONGEST_SECONDS)
            except errors.HfHubHTTPError as error:
                # Many repositories lack this file, and a mirror says so with a bare 404.
                if _problem_of(error) is not Problem.FAILED or getattr(error.response, "status_code", None) != 404:
                    raise

        if (model, revision) not in self._repositories:
            self._repositories[model, revision] = self._ask(knock)
        return self._repositories[model, revision]


def _timeout() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE) or str(_DEFAULT_SECONDS)
    with suppress(ValueError):
        if float(text) >= 0:
            return min(float(text), _LONGEST_SECONDS)
    raise refusal(None, "invalid-flag-value", f"{TIMEOUT_VARIABLE} must be a number of seconds, not {show(text)}")


def _problem_of(error: Exception) -> Problem:
    from huggingface_hub import errors

    kinds = {
        errors.GatedRepoError: Problem.GATED,
        errors.RepositoryNotFoundError: Problem.NOT_FOUND,
        errors.RevisionNotFoundError: Problem.NO_REVISION,
    }
    return next((problem for kind, problem in kinds.items() if isinstance(error, kind)), Problem.FAILED)


def _download(model: str, name: str, revision: str | None) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name, revision=revision, etag_timeout=_LONGEST_SECONDS))
    except errors.LocalEntryNotFoundError:
        raise
    except errors.EntryNotFoundError:
        return None


def _from_cache(model: str, name: str, revision: str | None, problem: Problem) -> Path | Problem | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name, revision=revision)
    except (OSError, ValueError):
        return problem
    # The cache also remembers the files that a repository lacks.
    return Path(cached) if isinstance(cached, str) else problem if cached is None else None
