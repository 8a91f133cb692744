"""Keys of the deploy format that several layers speak of."""

from typing import Literal

ExecutionType = Literal["llm_ar", "llm_generation", "diffusion"]

SAMPLING = "default_sampling_params"
POOLING = "default_pooling_params"
RUNTIME_KEYS = ("devices", "num_replicas", "env")
CONNECTOR_MAPS = ("input_connectors", "output_connectors")

# The frontend keeps its own copy of every setting and compares nothing with a replica's. So a setting is listed only
# once a test on the engine has shown that the two may disagree on it.
REPLICA_SETTINGS = (
    "max_num_seqs",
    "gpu_memory_utilization",
    "max_num_batched_tokens",
    "enforce_eager",
    "compilation_config",
    "env",
)

LLM_DEGREES = ("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size")
SEQUENCE_DEGREES = ("ulysses_degree", "ring_degree", "allgather_degree")
DEGREES = (
    *LLM_DEGREES,
    *SEQUENCE_DEGREES,
    "cfg_parallel_size",
    "data_parallel_size_local",
    "hsdp_replicate_size",
    "hsdp_shard_size",
)

DISTRIBUTED_OFFLOAD = "enable_distributed_layerwise_offload"
OFFLOAD_FLAGS = (DISTRIBUTED_OFFLOAD, "enable_layerwise_offload", "enable_cpu_offload")
"""Strongest first."""
HOST_WEIGHT_MODE = "host_weight_runtime_mode"
HOST_WEIGHT_ROOT = "host_weight_runtime_root"

KIND_WORDS = {"llm": "an LLM stage", "diffusion": "a diffusion stage"}
FILE_FLAGS = ("deploy_config", "stage_configs_path")
"""The flags that name the file of stages. Later releases have only the first."""
