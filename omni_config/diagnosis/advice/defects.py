"""Whether a failure is a known defect of the release that ran."""

from typing import NamedTuple

from omni_config.checkpoint.model_files import well_known
from omni_config.diagnosis.advice.case import Case
from omni_config.diagnosis.advice.installation import missing_package
from omni_config.releases.defects import Defect, defects_of
from omni_config.resolve.conditions import served_by


class Suspicion(NamedTuple):
    defect: Defect
    is_confirmed: bool
    """Otherwise it rests on a setting that the log does not show."""


def defect_behind(case: Case) -> Suspicion | None:
    signature = case.cause.suspect.signature
    if signature is None or case.release is None:
        return None
    for defect in defects_of(case.release):
        if signature.name in defect.signatures and _concerns(defect, case) and not defect.is_avoided_by(case.setting):
            if defect.is_met_by(case.setting):
                return Suspicion(defect, is_confirmed=True)
            if case.resolved(case.stage) is None:
                return Suspicion(defect, is_confirmed=False)
    return None


def _concerns(defect: Defect, case: Case) -> bool:
    if defect.package:
        return missing_package(case) in (None, defect.package)
    if case.analysis and any(served := served_by(case.analysis.resolution)):
        return defect.concerns(*served, case.model) or defect.classes == ["*"]
    known = (case.model and well_known(case.model)) or {}
    diffusion_class = case.fields.get("name", "").strip("'") or known.get("diffusion_class", "")
    return defect.concerns(known.get("pipeline"), diffusion_class, case.model)
