"""The real supervisor in a process of its own, on a pickled deployment and with waits short enough for tests."""

import pickle
import sys
from contextlib import closing
from pathlib import Path

from omni_launch.cli.display import Display
from omni_launch.contracts.spec import LOCAL_HOST
from omni_launch.machine.local import LocalHost
from omni_launch.state.runs import claim_run
from omni_launch.supervise.foreground import run_in_foreground
from omni_launch.supervise.supervisor import Supervisor

if __name__ == "__main__":
    name, lineup, settings = pickle.loads(Path(sys.argv[1]).read_bytes())
    with claim_run(name, exact=True) as run:
        display = Display()
        # The guardian's grace stays short when a test holds the supervisor's open.
        hosts = {LOCAL_HOST: LocalHost(run.folder, min(settings.grace, 0.3))}
        supervisor = Supervisor(lineup, hosts, run, settings, display)
        with closing(display):
            sys.exit(run_in_foreground(supervisor, run, display.say))
