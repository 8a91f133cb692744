"""Holds one deployment against the engine: its plan, its folded file, and each verdict of "no effect"."""

import json
import shlex
from pathlib import Path

from omni_config.model.reasons import Reason
from omni_config.render.deploy_file import deploy_file
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolver import resolve
from omni_config.text.yaml_output import deploy_yaml
from tests.engine.config.oracle import IS_TYPED, RefusedError, engine_config
from tests.recorded.plans import differences, plan_differences


class Comparison:
    def __init__(self, model, flags, platform, target):
        self.model, self.flags, self.platform = model, list(flags), platform
        self.run = resolve(Inputs(model=model, serve_flags=flags, platform=platform, target=target))
        self.config, self.refusal = None, None
        self.verdicts = 0
        try:
            self.config = engine_config(model, flags, platform)
        except RefusedError as error:
            self.refusal = error

    def disagreements(self):
        errors = [finding.message for finding in self.run.ledger.findings if finding.severity == "error"]
        if self.refusal is not None:
            if not errors:
                return [f"the engine refuses this and we do not: {self.refusal}"]
            has_plan = self.run.plan is not None
            # Where stages start from dictionaries, the merge itself checks next to nothing.
            is_in_time = has_plan == self.refusal.late or not IS_TYPED
            return [] if is_in_time else [f"plan: {has_plan}, with {errors} for {self.refusal}"]
        if errors:
            return [f"we refuse this and the engine does not: {errors}"]
        return [*plan_differences(self.run, self.config), *self._fold_differences(), *self._wrong_verdicts()]

    def _fold_differences(self):
        text = deploy_file(self.run)
        Path("folded.yaml").write_text(text)
        header = next((line for line in text.splitlines() if line.startswith("# Flags: ")), "")
        flags = ["--deploy-config", "folded.yaml", *shlex.split(header.removeprefix("# Flags: "))]
        yield from (f"{line}\n{text}" for line in self._changes("folded", flags))
        inputs = Inputs(model=self.model, serve_flags=flags, platform=self.platform, target=self.run.plan.target)
        again = resolve(inputs).plan
        ours, folded = ({"stages": dict(enumerate(plan.model_dump()["stages"]))} for plan in (self.run.plan, again))
        yield from (f"{line}\n{text}" for line in differences("folded plan", folded, ours))

    def _wrong_verdicts(self):
        groups = {}
        for setting, fate in self.run.fates():
            # An axis of a strategy cannot do without its size, and a bundled default cannot be edited.
            is_removable = setting.source.kind != "strategy" and "(bundled)" not in str(setting.location.file)
            # A stage is given these and never reads them, which its config cannot show.
            is_removable &= fate not in self.run.ledger.unread
            if fate.status in ("ignored", "overridden") and is_removable:
                together = fate.reason if fate.reason == Reason.BROKEN_WIRING else fate.block
                groups.setdefault(together, []).append(setting)
        for settings in groups.values():
            self.verdicts += 1
            yield from self._changes_without(set(settings), f"without {settings[0].key} at {settings[0].location}")

    def _changes_without(self, settings, label):
        files = {setting.location.file for setting in settings}
        edited = [document for document in self.run.documents if document.file in files]
        flags = []
        for flag in self.run.flags.written:
            if not settings & set(flag.node.settings()):
                flags += flag.tokens
            elif flag.node not in settings and (rest := _without(flag.node, settings)):
                flags += [flag.node.location.flag, json.dumps(rest)]
        try:
            for document in edited:
                Path(document.file).write_text(deploy_yaml(_without(document.root, settings)))
            return list(self._changes(label, flags))
        finally:
            for document in edited:
                Path(document.file).write_text(document.text)

    def _changes(self, label, flags):
        try:
            config = engine_config(self.model, flags, self.platform)
        except RefusedError as error:
            return [f"{label}: the engine refuses: {error}"]
        changed, original = ({**it, "stages": dict(enumerate(it["stages"]))} for it in (config, self.config))
        return differences(label, changed, original)


def _without(node, settings):
    if node.is_mapping:
        rest = {key: _without(child, settings) for key, child in node.value.items() if child not in settings}
        # An entry that still says something keeps its id.
        keeps_id = "stage_id" in node.value and any(rest.values())
        return {"stage_id": node.value["stage_id"].value, **rest} if keeps_id else rest
    if isinstance(node.value, list):
        items = [_without(child, settings) for child in node.value if child not in settings]
        return [item for item in items if "stage_id" in item] if node.path[-1] == "stages" else items
    return node.value
