"""What the probe is held against, from one import of the engine: `python -m tests.engine.probe.witness FOLDER`.

It really loads each stage in FOLDER/stages.json, with none of the probe's code and through the engine's own resolver,
and writes what each holds to FOLDER/held.json; null if it fails. `--headers` adds the checkpoints of `headers_only`.
"""

import gc
import json
import multiprocessing
import os
import sys
import traceback
from pathlib import Path
from unittest import mock

import torch
from vllm.config import set_current_vllm_config
from vllm.utils.import_utils import resolve_obj_by_qualname
from vllm_omni.diffusion.worker.diffusion_worker import DiffusionWorker
from vllm_omni.engine import stage_init_utils

import omni_cpu.workers
from tests.engine.config import oracle
from tests.engine.probe import headers_only


def try_to_load(case):
    try:
        return load(case)
    except Exception:
        traceback.print_exc()
        return None


def load(case):
    os.environ.update(case["env"])
    omni_cpu.register()
    stage = oracle.resolve(case["model"], case["flags"], "cpu")[0].stage_by_id(case["stage_id"])
    if stage.stage_type == "diffusion":
        metadata = mock.Mock(stage_id=stage.stage_id, default_sampling_params=None, cfg_kv_collect_func=None)
        config = stage_init_utils.build_diffusion_config(case["model"], stage, metadata)
        config.enrich_config()
        return bytes_of(DiffusionWorker(local_rank=0, rank=0, od_config=config).model_runner.pipeline), 0
    config = stage_init_utils.build_vllm_config(stage, case["model"])[0]
    rendezvous = f"file://{sys.argv[1]}/rendezvous-{os.getpid()}"
    with set_current_vllm_config(config):
        worker = resolve_obj_by_qualname(config.parallel_config.worker_cls)(config, 0, 0, rendezvous)
        worker.init_device()
        worker.load_model()
        per_token = sum(layer.page_size_bytes // layer.block_size for layer in worker.get_kv_cache_spec().values())
    return bytes_of(worker.model_runner.get_model()), per_token


def bytes_of(model: torch.nn.Module):
    return sum({tensor.data_ptr(): tensor.nbytes for tensor in [*model.parameters(), *model.buffers()]}.values())


def main(folder):
    cases = json.loads((folder / "stages.json").read_text())
    oracle._parser()
    gc.freeze()  # Or each fork would copy the whole heap as it collects.
    with (
        # vLLM would import the engine anew for each class that it inspects.
        mock.patch("vllm.model_executor.models.registry._run_in_subprocess", lambda inspect: inspect()),
        multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool,
    ):
        held = pool.map(try_to_load, cases.values(), chunksize=1)
    (folder / "held.json").write_text(json.dumps(dict(zip(cases, held, strict=True))))
    if "--headers" in sys.argv:
        headers_only.write_all(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
