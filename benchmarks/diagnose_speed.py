"""Times `omni-config diagnose` on logs of 100 MB, made from the recorded logs of the real engine.

Run it with the development environment's interpreter: python benchmarks/diagnose_speed.py [--repeats N]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from check_speed import SCRIPTS, run

RECORDED = Path(__file__).parents[1] / "tests" / "omni_config" / "diagnosis" / "recorded"
SIZE = 100_000_000
SERVER = "\x1b[0;36m(APIServer pid=7)\x1b[0;0m"
REQUEST = f'{SERVER} INFO:     192.0.2.1:46674 - "POST /v1/audio/speech HTTP/1.1" 200 OK\n'
STATISTICS = f"{SERVER} INFO 12-30 05:42:50 [stats.py:1009] | stage_gen_time_ms               |       692.589 |\n"


def logs() -> dict[str, tuple[str, str, str]]:
    """Each as its beginning, the part that is repeated, and its end."""
    healthy, killed = ((RECORDED / f"{name}.log").read_text() for name in ("healthy", "killed-while-serving"))
    start, ready, death = killed.partition("Application startup complete.\n")
    refusal = "".join(line for line in healthy.splitlines(keepends=True) if " ERROR " in line)
    served = REQUEST + STATISTICS * 20
    return {
        "a server's requests and statistics, then a death": (start + ready, served, death),
        "the same with an invalid request among every 50": (start + ready, served * 50 + refusal, death),
        "nothing but tracebacks": (start + ready, refusal, death),
        "a loop of failed starts": ("", (RECORDED / "small-cache.log").read_text(), ""),
        "one endless progress bar": (start, "\r 42%|####      | 21/50 [00:10<00:14,  2.01it/s]", f"\n{ready}{death}"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = [SCRIPTS / "omni-config", "diagnose", "engine.log"]
        (folder / "engine.log").write_bytes((RECORDED / "small-cache.log").read_bytes())
        run(command, folder, [1])  # This compiles the bytecode.
        cost = run(command, folder, [1])
        print(f"one failed start: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB")
        for name, (beginning, repeated, end) in logs().items():
            with (folder / "engine.log").open("w", newline="") as log:
                log.write(beginning)
                log.writelines(repeated for _ in range(SIZE // len(repeated.encode())))
                log.write(end)
            costs = [run(command, folder, [1]) for _ in range(repeats)]
            seconds, megabytes = statistics.median(it.seconds for it in costs), max(it.megabytes for it in costs)
            print(f"{name}: {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
