"""Stands for the engine's interpreter. It notes each request in $REQUESTS, and does what the config's `does` says."""

import json
import os
import sys
import time
from pathlib import Path

GIB = 2**30


def answer(request):
    folder = Path(request["model"])
    files = {str(path.relative_to(folder)): path.stat().st_size for path in folder.rglob("*") if path.is_file()}
    with open(os.environ["REQUESTS"], "a") as notes:
        print(json.dumps(request | {"files": files, "pid": os.getpid()}), file=notes)
    arguments = request["arguments"]
    does = json.loads(next(folder.glob("*.json")).read_text()).get("does", {}).get(arguments.get("model_stage"))
    if does == "fail":
        return {"error": "ValueError: no such layer \x1b[2J"}
    if does in ("hang", "swell"):
        ballast = b"x" * (2**28 if does == "swell" else 0)
        time.sleep(600 + len(ballast))
    size = arguments.get("parallel_config", arguments).get("tensor_parallel_size", 1)
    sizes = {"transformer": 24 / size, "encoder": 6} if request["kind"] == "diffusion" else {None: 6 / size}
    weight = {"name": "layers.0.weight", "element_bytes": 2, "is_weight": does != "nothing", "is_certain": True}
    tensors = [weight | {"component": it or "", "role": it, "shape": [int(sizes[it] * GIB / 2)]} for it in sizes]
    return {"tensors": tensors, "kv_bytes_per_token": 4096 // size, "length": 2048}


if "-c" in sys.argv:
    print(os.environ.get("RELEASE", "0.30.0"))
    sys.exit()
if os.environ.get("IMPORT_FAILS"):
    sys.exit("ImportError: libcudart.so is missing")
print("{}", flush=True)
for line in sys.stdin:
    if os.fork() == 0:
        print(json.dumps(answer(json.loads(line))), flush=True)
        os._exit(0)
    if os.wait()[1]:
        print(json.dumps({"error": "the load ended"}), flush=True)
