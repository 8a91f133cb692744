"""Send real requests to a running deployment and check the answers."""

from omni_launch.smoke.client import RequestResult, SmokeError, SmokeTarget
from omni_launch.smoke.endpoints import Request, request_for
from omni_launch.smoke.report import Report
from omni_launch.smoke.waves import probe, run_smoke

__all__ = ["Report", "Request", "RequestResult", "SmokeError", "SmokeTarget", "probe", "request_for", "run_smoke"]
