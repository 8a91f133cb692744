"""Tells which stage wrote a line, where the line itself often does not say."""

import re

from omni_config.logs.lines import Line
from omni_config.logs.start import StageLog, Start

_IN_TITLE = re.compile(r"_stage(\d{1,4})_")
_IN_TEXT = re.compile(r"\b[Ss]tage(?:_id)?[- =]?(\d{1,4})\b|_stage(\d{1,4})_")
_PID = re.compile(r"(?:process|pid)[ =](\d+)")
_SERVERS = ("APIServer", "ApiServer")


class StageFinder:
    def __init__(self, start: Start) -> None:
        self._start = start
        self._by_pid: dict[str, int] = {}
        self.only_stage: int | None = None
        """The one stage of a headless process."""
        self.models_resolved = 0

    def log_of(self, stage: int | None) -> StageLog:
        return self._start.stages.setdefault(stage, StageLog())

    def stage_named_in(self, text: str) -> int | None:
        """By its number, or by the pid of one of its processes."""
        if "tage" in text and (match := _IN_TEXT.search(text)):
            return int(match[1] or match[2])
        return self._by_pid.get(match[1]) if (match := _PID.search(text)) else None

    def stage_of(self, line: Line) -> int | None:
        if line.pid in self._by_pid:
            return self._by_pid[line.pid]
        in_title = _IN_TITLE.search(line.process)
        if in_title and "EngineCore" in line.process:
            self.log_of(int(in_title[1])).is_llm = True
        stage = int(in_title[1]) if in_title else line.stage
        is_own_process = bool(line.pid) and not line.process.startswith(_SERVERS)
        if stage is None:
            stage = self._by_elimination(line, is_own_process)
        if stage is not None and is_own_process:
            self._by_pid[line.pid] = stage
        return stage

    def _by_elimination(self, line: Line, is_own_process: bool) -> int | None:
        start = self._start
        if self.only_stage is not None:
            return self.only_stage
        if start.stage_count == 1:
            return 0
        known = {stage: log for stage, log in start.stages.items() if stage is not None}
        starting = [stage for stage, log in known.items() if not log.is_ready and start.ready_line is None]
        if "Diffusion" in line.process:
            starting = [stage for stage in starting if not known[stage].is_llm]
            starting = starting or [it for it in range(start.stage_count or 0) if not known.get(it, StageLog()).is_llm]
        elif line.process.startswith("Worker") and len(starting) > 1:
            starting = [stage for stage in starting if len(known[stage].devices) > 1]
        elif not starting and not is_own_process and start.ready_line is None and self.models_resolved > len(known):
            # The server builds the stages' configs in their order, and each begins by resolving its model.
            return self.models_resolved - 1 if self.models_resolved <= (start.stage_count or 0) else None
        return starting[0] if len(starting) == 1 else None
