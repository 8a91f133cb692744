"""What `serve` does about host weight stores before and while its stages start."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from omni_config.model.keys import HOST_WEIGHT_MODE, HOST_WEIGHT_ROOT
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import LOCAL_HOST, ProcessSpec
from omni_launch.weights import folders
from omni_launch.weights.admission import Admission
from omni_launch.weights.folders import WeightsError
from omni_launch.weights.root_checks import folder_problems, metadata_problems

if TYPE_CHECKING:
    from omni_config import CheckResult
    from omni_config.model.plan import Plan, StagePlan

Say = Callable[[str], None]


def _store_root(stage: "StagePlan") -> Path | None:
    root = stage.engine_args.get(HOST_WEIGHT_ROOT)
    if not root or stage.engine_args.get(HOST_WEIGHT_MODE) in (None, "disabled"):
        return None
    return Path(os.path.realpath(os.path.expanduser(root)))


def _opens_store(checked: "CheckResult", stage: "StagePlan") -> bool:
    """Any diffusion stage accepts the settings of a store, but few read them."""
    settings = checked.settings.get(stage.stage_id, ())
    return not any(it.address == (HOST_WEIGHT_MODE,) and it.fate.status == "ignored" for it in settings)


@dataclass
class WeightsPolicy(StartPolicy):
    validation: Literal["metadata", "full"] = "metadata"
    admission: Literal["concurrent", "serialized"] = "concurrent"
    max_gib: float | None = None
    registration: Literal["on", "off"] = "on"
    lock_timeout: float = 1800.0
    _roots: dict[int, Path] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self._gate = Admission(self.lock_timeout)

    @property
    def _host_flags(self) -> list[str]:
        """The flags in use that act on the launcher's own host."""
        in_use = {
            "--weights-validation": self.validation == "full",
            "--weights-admission": self.admission == "serialized",
            "--weights-max-gib": self.max_gib is not None,
        }
        return [flag for flag, is_used in in_use.items() if is_used]

    def stage_overrides(self, plan: "Plan") -> dict[int, dict[str, Any]]:
        if self.registration == "on":
            return {}
        return {
            stage.stage_id: {"pin_cpu_memory": False} for stage in plan.stages if stage.execution_type == "diffusion"
        }

    def queue_length(self, plan: "Plan") -> int:
        queued = sum(stage.num_replicas for stage in plan.stages if _store_root(stage))
        return max(queued, 1) if self.admission == "serialized" else 1

    def prepare(self, checked: "CheckResult", say: Say, processes: Sequence[ProcessSpec]) -> None:
        """Check the stores of the stages that `processes` load on this host."""
        if (plan := checked.plan) is None:
            return
        if self.registration == "off":
            _announce_registration(plan.stages, say)
        here = {stage_id for spec in processes if spec.host == LOCAL_HOST for stage_id in spec.stages}
        stages = [stage for stage in plan.stages if stage.stage_id in here]
        self._roots = {stage.stage_id: root for stage in stages if (root := _store_root(stage))}
        if not self._roots:
            for flag in self._host_flags:
                say(f"warning: {flag} has no effect, because no stage here has a host weight store")
        for root in dict.fromkeys(self._roots.values()):
            users = [stage for stage in stages if self._roots.get(stage.stage_id) == root]
            try:
                self._check_store(root, users, any(_opens_store(checked, stage) for stage in users), say)
            except OSError as error:
                raise WeightsError(f"cannot check the host weight store at {root}: {error}") from None

    def try_enter(self, spec: ProcessSpec) -> str | None:
        roots = {self._roots[stage_id] for stage_id in spec.stages if stage_id in self._roots}
        return self._gate.try_enter(spec.name, roots) if self.admission == "serialized" else None

    def leave(self, spec: ProcessSpec) -> None:
        self._gate.leave(spec.name)

    def _check_store(self, root: Path, stages: list["StagePlan"], is_opened: bool, say: Say) -> None:
        def refuse(problems: list[str]) -> None:
            # A command line that works under `vllm serve` has to work here too.
            if problems and (self._host_flags or is_opened):
                raise WeightsError("\n".join(f"host weight store: {problem}" for problem in problems))
            for problem in problems:
                say(f"warning: host weight store: {problem}")

        if problems := folder_problems(root) or metadata_problems(root):
            refuse(problems)
            return
        if self.max_gib is not None and (size := folders.size_of(root)) > self.max_gib * (1 << 30):
            over = f"{root} holds {folders.format_size(size)}, over --weights-max-gib {self.max_gib:g}"
            refuse([f"{over}; `omni-launch weights status {root}` shows what is in it"])
        usable = {entry.key for entry in folders.artifacts(root) if entry.state == "ready"}
        if self.validation == "full":
            usable = self._checksum(root, say) if folders.artifacts(root) else set()
            say(f"full checksum of {root}: {len(usable)} sound artifact(s)")
        required = [stage for stage in stages if stage.engine_args[HOST_WEIGHT_MODE] == "required"]
        if required and not usable:
            problem = f"stage {required[0].stage_id} is in `required` mode, which never builds, but {root} is empty"
            refuse([f"{problem} of usable artifacts; start once in `preferred` mode to fill it"])

    def _checksum(self, root: Path, say: Say) -> set[str]:
        """Deny the corrupt artifacts and return the keys of the sound ones."""
        say(f"checksumming {root} before any stage starts")
        command = [sys.executable, "-P", "-m", "omni_launch.weights.checksum", str(root), str(self.lock_timeout)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
            assert child.stdout is not None
            output = child.stdout.read()
            child.wait()
        if child.returncode != 0:
            raise WeightsError(f"cannot checksum {root}: {output.strip() or f'exit status {child.returncode}'}")
        verdicts = json.loads(output.splitlines()[-1])
        for verdict in verdicts:
            if verdict["result"] == "unchecked":
                raise WeightsError(f"cannot checksum artifact {verdict['key']}: {verdict['message']}")
            if verdict["result"] != "ok":
                say("warning: artifact {key} is {result} and will not be served: {message}".format_map(verdict))
        return {verdict["key"] for verdict in verdicts if verdict["result"] == "ok"}


def _announce_registration(stages: list["StagePlan"], say: Say) -> None:
    diffusion = [stage for stage in stages if stage.execution_type == "diffusion"]
    if not diffusion:
        say("warning: --weights-registration has no effect, because no diffusion stage runs here")
    for stage in diffusion:
        if (stage.engine_args.get("diffusion_offload_config") or {}).get("pin_memory"):
            say(
                f"warning: --weights-registration has no effect on stage {stage.stage_id}, "
                "because diffusion_offload_config.pin_memory overrides it"
            )
        else:
            say(
                f"host memory registration is off for stage {stage.stage_id} "
                "(pin_cpu_memory: false, which also turns off its other pinned buffers)"
            )
