"""Seeded deployments that mix every layer of the merge, with a share of mistakes."""

import json
import random
from dataclasses import dataclass, field

from omni_config.releases.release import Registry
from omni_config.releases.selection import select_release
from omni_config.text.yaml_output import to_yaml

GENERIC = "generic_diffusion"
_PIPELINES = [
    *("qwen3_tts", "qwen3_tts", "qwen3_omni_moe", "qwen2_5_omni", "glm_image", "bagel", "hunyuan_image3_dit"),
    *("hunyuan_image_3_moe", "minimax_h3_disaggregated", "ming_tts", "voxcpm2", "indextts2", GENERIC, GENERIC),
]
_PLATFORMS = ["cuda", "cuda", "cuda", "rocm", "npu"]

_COMMON = {
    "max_num_seqs": [1, 4, "8", None],
    "gpu_memory_utilization": [0.1, 0.25, "0.3"],
    "enforce_eager": [True, False, "no"],
    "dtype": ["float16", "bfloat16"],
    "trust_remote_code": [True, False],
    "max_model_len": [1024, 4096],
    "hf_overrides": [{"a": {"x": 1}}, {"a": {"y": 2}, "b": 3}, {}, None],
    "compilation_config": [{"cudagraph_capture_sizes": [1, 2]}, {"custom_ops": ["all"]}],
    "additional_config": [{"p": 1}, {"q": {"r": 2}}],
    "async_scheduling": [True, False],
    "load_format": ["dummy", "SafeTensors"],
    "tensor_parallel_size": [1, 1, 2],
    "parallel_config": [{"tensor_parallel_size": 1}, {"data_parallel_size": 1}, {"tensor_parallel_size": 2}],
    "pipeline_parallel_size": [1],
    "quantization": ["fp8"],
    "moe_backend": ["triton", "flashinfer_cutlass"],
    "attention_backend": ["FLASH_ATTN", "TRITON_ATTN"],
    "omni_kv_config": [{"need_send_cache": True}, {"other": 1}],
    "tokenizer": ["some/tokenizer"],
    "disable_autocast": [True],
    "final_output": [True],
    "num_gpus": [2],
    "env": [{"A": "1"}, {"B": 1.10, "C": True}, None],
    "devices": ["0", "1", "0,1", "2,3"],
    "num_replicas": [1, 1, 2],
}
_BY_KIND = {
    "llm": {
        "seed": [1, 7],
        "kv_cache_dtype": ["fp8"],
        "enable_prefix_caching": [True, False],
        "subtalker_sampling_params": [{"top_k": 5}, {"temperature": 0.5}],
        "quantization_config": ["awq"],
        "block_size": [32],
        "runner": ["pooling"],
    },
    "diffusion": {
        "cache_backend": ["tea_cache", "none", None],
        "cache_config": [{"rel_l1_thresh": 0.1}, '{"max_warmup_steps": 2}', "{broken"],
        "ulysses_degree": [1, 2],
        "allgather_degree": [1, 2],
        "sequence_parallel_size": [1, 4],
        "use_hsdp": [False, True],
        "hsdp_shard_size": [2],
        "vae_use_tiling": [True],
        "vae_fast_path": ["off", False],
        "max_batch_size": [4],
        "static_lora_scale": [0.5],
        "model_config": [{"guardrails": True}, {"k": 1}],
        "diffusion_attention_backend": ["TORCH_SDPA"],
        "diffusion_attention_config": [{"default": {"backend": "FLASH_ATTN"}}, {"per_role": {"cross": "TORCH_SDPA"}}],
        "diffusion_quantization_config": ["fp8"],
        "diffusion_offload_config": [{"mode": "layer", "components": ["dit"]}, {"mode": "layer"}],
        "host_weight_runtime_mode": ["disabled", "preferred"],
        "host_weight_runtime_root": ["/srv/weights"],
        "pin_cpu_memory": [False],
        "max_generated_image_size": [1024],
    },
}
_MISTAKES = {
    "max_num_seq": [4],
    "max_num_seqs": [0, "32k", 2.5, 100000],
    "gpu_memory_utilization": [1.5, "lots"],
    "devices": [0, [0, 1], "0-1", "", None],
    "num_replicas": [2.7, 0, None, "2"],
    "enable_lora": [True, None],
    "vae_use_slicing": [True],
    "seed": [3],
    "async_chunk": [False, True, "false", None],
    "model_runner": ["v1", "v2", "v3"],
    "engine_args": [None, {}, {"default_sampling_params": {"top_k": 1}}],
    "engine_extras": [None, {}],
    "runtime": [None, {"process": True}, {"max_batch_size": 4}],
    "parallel_config": [{"tensor_parallel": 2}, {}, "tp2"],
    "compilation_config": [{"no_such_key": 1}],
    "default_pooling_params": [{"task": "embed"}, {"nonsense": 1}],
    "default_sampling_params": [None, {}, 5],
    "input_connectors": [None, {}, {"from_stage_0": "undefined"}, {"from_stage_0": "second"}],
    "output_connectors": [{"to_stage_1": "second"}, {"to_stage_1": {"name": "SharedMemoryConnector"}}],
}
_SAMPLING = {
    "temperature": [0.0, 0.7],
    "max_tokens": [64, 512],
    "detokenize": [True, False],
    "stop_token_ids": [[2150], [0], [7, 2150], [], None],
    "extra_args": [{"p": 1}, {"q": 2}],
}
_TOP_LEVEL = {
    "async_chunk": [True, False, False, None, "false"],
    "dtype": ["float32", None],
    "trust_remote_code": [True],
    "enable_prefix_caching": [False],
    "enable_chunked_prefill": [True, False],
    "quantization": ["fp8"],
    "data_parallel_size": [1],
    "distributed_executor_backend": ["mp"],
    "active_stream_window": [2, None],
    "model_runner": ["v1", "v2"],
    "session_mode": ["turn", "duplex"],
    "duplex_session": [{"max_sessions": 3}, {"max_sessions": 0}, {"idle": 1}, None],
    "cuda_mps": [True],
    "speech_cache": [{"resolve_max_entries": 8}],
    "enforce_eager": [True],
    "connectors": [
        {"second": {"name": "SharedMemoryConnector", "extra": {"k": 1}, "note": "x"}},
        {"second": {"name": "NixlConnector"}},
        {"second": {"name": "SharedMemoryConnector", "extra": None}},
        None,
    ],
    "edges": [[{"from": 0, "to": 1, "window_size": -1}], [{"from": 1, "to": 2}, {"to": 1}]],
    "runtime": [{"enabled": True}, {"connectors": {"second": {"name": "SharedMemoryConnector"}}}],
}
_FLAGS = [
    *(["--max-num-seqs", "5"], ["--max_num_seqs=6"], ["--gpu-memory-utilization=0.05"], ["--dtype", "float32"]),
    *(["--enforce-eager"], ["--no-enforce-eager"], ["--no-async-chunk"], ["--async-chunk"], ["--trust-remote-code"]),
    *(["--seed", "9"], ["--max-model-len", "2k"], ["-tp", "1"], ["--tensor-parallel-size", "2"], ["--gpu-mem", "0.2"]),
    *(["--hf-overrides.a.z", "4"], ["--hf-overrides", '{"b": 9}'], ["--quantization", "fp8"], ["--port", "9000"]),
    *(["--tokenizer", "other/tokenizer"], ["--served-model-name", "a", "b"], ["--no-enable-prefix-caching"]),
    *(["--usp", "2"], ["--cache-backend", "cache_dit"], ["--cache-config", '{"Fn_compute_blocks": 2}']),
    *(["--num-gpus", "2"], ["--default-sampling-params", '{"0": {"seed": 4}}'], ["--no-guardrails"]),
    *(["--diffusion-attention-backend", "TORCH_SDPA"], ["--text-encoder-tp-size", "1"], ["--block-size", "16"]),
    *(["--batch-timeout", "5"], ["--shm-threshold-bytes", "1"], ["--enable-lora"], ["--no-such-flag"]),
    *(["--max-num-seqs", "many"], ["-cc.cudagraph_num_of_warmups=2"], ["--forced-aligner", "some/aligner"]),
    *(["--kv-cache-dtype", "fp8"], ["--diffusion-quantization-config", '{"method": "fp8"}'], ["--vae-use-tiling"]),
]


@dataclass
class Case:
    name: str
    pipeline: str
    platform: str = "cuda"
    files: dict = field(default_factory=dict)
    """Text by file name. The bundled files are expected beside them."""
    flags: list = field(default_factory=list)

    def write(self, folder):
        for name, text in self.files.items():
            (folder / name).write_text(text)

    def __str__(self):
        files = "".join(f"--- {name}\n{text}" for name, text in self.files.items())
        return f"{self.name}: {self.pipeline} on {self.platform} with {self.flags}\n{files}"


def generate(seed, target):
    return _Generator(seed, target).case()


class _Generator:
    def __init__(self, seed, target):
        self._random = random.Random(seed)
        self._seed = seed
        registry = Registry(select_release(target)[0])
        self._key = self._random.choice([key for key in _PIPELINES if key == GENERIC or key in registry])
        self._platform = self._random.choice(_PLATFORMS)
        self._entry = None if self._key == GENERIC else registry[self._key]
        self._kinds = [stage.kind for stage in self._entry.stages] if self._entry else ["diffusion"]
        # A few keys for each case, so that the layers meet on them.
        self._keys = self._random.sample(sorted(_COMMON), 3)
        self._kind_keys = {kind: self._random.sample(sorted(table), 2) for kind, table in _BY_KIND.items()}

    def case(self):
        case = Case(f"seed {self._seed}", self._key, self._platform)
        base = self._entry.default_deploy_config_name if self._entry and self._chance(0.8) else None
        for name in ["middle.yaml", "child.yaml"][self._random.randrange(2) :]:
            case.files[name] = to_yaml(self._file(base))
            base = name
        case.flags = ["--deploy-config", "child.yaml"] if self._chance(0.92) else []
        for _ in range(self._random.choice([0, 0, 1, 1, 2])):
            case.flags += self._random.choice(_FLAGS)
        if self._chance(0.35):
            overrides = {str(stage_id): self._settings(stage_id) for stage_id in self._stage_ids()}
            case.flags += ["--stage-overrides", json.dumps(overrides)]
        if self._chance(0.1):
            case.files["strategy.yaml"] = to_yaml({"strategies": self._strategy()})
            case.flags += ["--strategy-config", "strategy.yaml"]
        return case

    def _chance(self, probability):
        return self._random.random() < probability

    def _pick(self, table, keys):
        return {key: self._random.choice(table[key]) for key in keys}

    def _some(self, table, most):
        return self._pick(table, self._random.sample(sorted(table), self._random.randint(0, most)))

    def _stage_ids(self):
        ids = [stage_id for stage_id in range(len(self._kinds)) if self._chance(0.7)]
        return ids + ([self._random.choice([0, "0", 7])] if self._chance(0.1) else [])

    def _file(self, base):
        content = {"base_config": base} if base else {"async_chunk": False}
        content |= self._some(_TOP_LEVEL, 2) | {"stages": [self._stage(stage_id) for stage_id in self._stage_ids()]}
        if self._chance(0.4):
            section = {"stages": [self._stage(stage_id) for stage_id in self._stage_ids()]}
            section |= self._pick(_TOP_LEVEL, [self._random.choice(["model_runner", "dtype"])] * self._chance(0.3))
            content["platforms"] = {self._random.choice([self._platform, self._platform, "xpu", "CUDA"]): section}
        return content

    def _settings(self, stage_id):
        kind = self._kinds[stage_id] if stage_id in range(len(self._kinds)) else "llm"
        settings = self._pick(_COMMON, [key for key in self._keys if self._chance(0.4)])
        settings |= self._pick(_BY_KIND[kind], [key for key in self._kind_keys[kind] if self._chance(0.3)])
        return settings | (self._some(_MISTAKES, 1) if self._chance(0.1) else {})

    def _stage(self, stage_id):
        entry = {"stage_id": stage_id}
        for spelling in ("engine_args", "engine_extras"):
            if self._chance(0.25):
                entry[spelling] = self._settings(stage_id)
        if self._chance(0.12 if "engine_args" in entry else 0.04):
            entry["runtime"] = self._pick(_COMMON, [self._random.choice(["devices", "env", "num_replicas"])])
        if self._chance(0.3):
            entry["default_sampling_params"] = self._some(_SAMPLING, 3)
        return entry | self._settings(stage_id)

    def _strategy(self):
        role = self._random.choice(self._entry.stages).model_stage if self._entry else "diffusion"
        axes = [
            {"axis": "tp", "size": self._random.choice([1, 1, 2])},
            {"axis": "stage_replica", "size": self._random.choice([1, 2]), "routing": "least_queue", "note": "x"},
            {"axis": self._random.choice(["dp", "ep", "pp", "cfg"]), "size": 1},
        ]
        return {role if self._chance(0.9) else "nobody": self._random.sample(axes, self._random.randint(1, 2))}
