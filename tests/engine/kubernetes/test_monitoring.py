"""The example alerts and dashboard before Prometheus's own tool."""

import shutil
import subprocess

import yaml

from tests.engine.kubernetes.monitoring import ALERTS, dashboard_queries
from tests.engine.machines import unavailable


def promtool(*arguments):
    if not shutil.which("promtool"):
        unavailable("promtool, which comes with Prometheus, is not installed")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_and_the_dashboards_queries_are_valid(tmp_path):
    rules = [{"record": f"panel_{number}", "expr": query} for number, query in enumerate(dashboard_queries())]
    (file := tmp_path / "panels.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", ALERTS, file)


def test_an_outage_fires_an_alert_and_a_slow_start_does_not(tmp_path):
    series = {
        'omni_launch_serving{instance="a", run="down"}': "1x5 0x20",
        'omni_launch_state{instance="a", run="down", state="starting"}': "0x25",
        'omni_launch_serving{instance="b", run="slow"}': "0x25",
        'omni_launch_state{instance="b", run="slow", state="starting"}': "1x25",
        'omni_launch_serving{instance="c", run="gone"}': "1x10 stale",
        'vllm_omni:stage_waiting_requests{stage="0"}': "9x25",
        'vllm_omni:stage_waiting_requests{stage="1"}': "0x18 9x7",
    }
    firing = [
        '{alertname="OmniNotServing", run="down"}',
        '{alertname="OmniLauncherGone", run="gone"}',
        '{alertname="OmniStageQueues", stage="0"}',
    ]
    query = {
        "expr": 'count by (alertname, run, stage) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": labels, "value": 1} for labels in firing],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [query]}
    test = {"rule_files": [str(ALERTS)], "tests": [case]}
    (file := tmp_path / "test.yaml").write_text(yaml.safe_dump(test))
    promtool("test", "rules", file)
