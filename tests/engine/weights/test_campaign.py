import subprocess
import sys

from tests.engine.weights.campaign import PHASES


def test_a_seeded_sample_of_the_fault_campaign(request):
    # The campaign forks, which a process that has run other tests cannot do safely.
    command = [sys.executable, "-m", "tests.engine.weights.campaign", "--sample", "12", "--seed", "7"]
    result = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    passed = [line.split()[1:4] for line in result.stdout.splitlines() if line.startswith("passed")]
    assert {phase for phase, _, _ in passed} == {phase.name for phase in PHASES}
    assert len({(storage, admission) for _, storage, admission in passed}) == 4
