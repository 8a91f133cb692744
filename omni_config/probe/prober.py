"""Puts questions to the loader, and keeps the answers."""

import tempfile
from pathlib import Path

from omni_config.checkpoint.hub import Hub
from omni_config.checkpoint.skeleton import version_of, write_skeleton
from omni_config.probe.answers import Answer, keep
from omni_config.probe.loader import Loader
from omni_config.probe.question import Question


class Prober:
    def __init__(self, hub: Hub, loader: Loader, scratch: Path, *, trusts_code: bool) -> None:
        self._hub, self._loader, self._scratch, self._trusts_code = hub, loader, scratch, trusts_code
        self._skeletons: dict[tuple[str, str | None], tuple[str, Path]] = {}

    def ask(self, question: Question) -> Answer:
        """Raises Unreadable, NoEngine, and OSError if the answer cannot be kept."""
        version, skeleton = self._skeleton(question)
        request = {
            "kind": question.kind,
            "model": skeleton,
            "arguments": {**question.arguments, "trust_remote_code": self._trusts_code},
            "trusts_code": self._trusts_code,
        }
        answers = [Answer.from_loader(self._loader.load(request | {"rank": it}), question) for it in question.ranks]
        fullest = max(answers, key=lambda answer: answer.bytes)
        keep(question, version, fullest)
        return fullest

    def _skeleton(self, question: Question) -> tuple[str, Path]:
        key = question.model, question.revision
        if key not in self._skeletons:
            parent = Path(tempfile.mkdtemp(dir=self._scratch))
            self._skeletons[key] = version_of(self._hub, *key), write_skeleton(self._hub, *key, parent)
        return self._skeletons[key]
