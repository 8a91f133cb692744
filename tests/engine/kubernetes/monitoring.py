"""The queries of the example alerts and dashboard."""

import json
import re

import yaml

from tests.manual import ROOT

ALERTS = ROOT / "examples" / "monitoring" / "alerts.yaml"
DASHBOARD = ROOT / "examples" / "monitoring" / "dashboard.json"


def dashboard_queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [target["expr"].replace("$__rate_interval", "5m") for panel in panels for target in panel["targets"]]


def metrics_in_use():
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    queries = " ".join([*(rule["expr"] for rule in group["rules"]), *dashboard_queries()])
    return set(re.findall(r"\b(?:vllm\w*:|omni_launch_|http_)\w+", queries))


def metrics_on(page):
    """A histogram that has counted nothing yet shows only its name."""
    kinds = dict(re.findall(r"(?m)^# TYPE (\S+) (\w+)", page))
    histograms = [name for name, kind in kinds.items() if kind == "histogram"]
    return {*kinds, *(f"{name}_{end}" for name in histograms for end in ("bucket", "sum", "count"))}
