"""Imports the engine once, and answers each line of JSON on standard input with one, from a fork of its own.

It writes an empty answer when it is ready. An answer has `error` where the load failed.
"""

import gc
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any, TextIO

from omni_cpu.hollow import guards


def main() -> None:
    guards.tie_to_parent()
    # The engine logs to standard output, and transformers asks questions on standard input.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _import_engine()
    _send({}, answers)
    for line in requests:
        if (pid := os.fork()) == 0:
            try:
                _send(_answer(json.loads(line)), answers)
                os._exit(0)
            finally:
                os._exit(1)
        if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
            _send({"error": f"the load ended with {f'signal {-code}' if code < 0 else f'status {code}'}"}, answers)


def _import_engine() -> None:
    import vllm  # noqa: F401  It sets variables that torch reads as it is imported.

    from omni_cpu.hollow import files

    files.read_only_headers()

    from omni_cpu.hollow import quantization, samples, stages, stand_ins  # noqa: F401

    stand_ins.install()
    quantization.install()
    gc.freeze()


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    from omni_cpu.hollow.samples import write_sample
    from omni_cpu.hollow.stages import load_stage
    from omni_cpu.hollow.tensors import Hollow

    try:
        guards.tie_to_parent()
        guards.forbid_network()
        if not request["trusts_code"]:
            guards.forbid_remote_code(request["model"])
        if request["kind"] == "sample":
            return write_sample(request["class_name"], Path(request["model"]))
        return load_stage(request, Hollow())
    except SystemExit as refusal:
        return {"error": str(refusal)}
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def _send(answer: dict[str, Any], stream: TextIO) -> None:
    sys.stdout.flush()
    print(json.dumps(answer), file=stream, flush=True)


if __name__ == "__main__":
    main()
