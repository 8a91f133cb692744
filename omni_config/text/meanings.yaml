# What the commonest keys and flags mean. A flag goes by its key: `--max-num-seqs` is `max_num_seqs`.

# The top level
active_stream_window: How many streams the stages work on at once when they pass chunks.
async_chunk: Whether stages stream chunks to each other. A stage can only opt out.
base_config: A file to inherit from, relative to this one.
connectors: The named ways in which stages pass data to each other.
cuda_mps: Whether stages that share a GPU run under NVIDIA's Multi-Process Service.
custom_voice_dir: A folder of prepared voices for a speech model.
duplex_session: The limits on sessions that listen and speak at once.
edges: Adds shared memory where no connector is wired. It changes no topology.
model_runner: Which generation of vLLM's model runner an LLM stage uses.
pipeline: The registered pipeline, which fixes the stages. Without it, the engine goes by the model.
platforms: Settings for one kind of hardware each, applied after all inheritance.
session_mode: Whether the server takes turns or serves duplex sessions.
speech_cache: The sizes of the caches for reference audio and speakers.
stages: The settings of each stage. The pipeline decides which stages there are.

# A stage's entry
default_pooling_params: Request defaults for a stage that pools its output and does not sample.
default_sampling_params: Request defaults for this stage. The pipeline may fix some of them.
devices: The device ids of the stage, as text with commas, counted among the devices that the server sees.
engine_args: An older place for the stage's settings. It beats the same key written flat.
engine_extras: A place for settings that the stage's entry does not declare.
env: Environment variables that are set while the stage's processes are launched.
extra: Options for the connector's class, and for the stages that use it.
input_connectors: The connector on each edge into this stage, as `from_stage_N`.
num_replicas: How many copies of the stage run. Each takes its own part of `devices`.
output_connectors: The connector on each edge out of this stage, as `to_stage_N`.
runtime: An older place for `devices`, `num_replicas` and `env`.
stage_id: The stage's id in the pipeline.

# Memory and batching
async_scheduling: Whether the next step is scheduled while the current one runs.
block_size: How many tokens one block of the KV cache holds.
enable_chunked_prefill: Whether a long prompt may be spread over several steps.
enable_prefix_caching: Whether requests with the same beginning share its KV cache.
enable_sleep_mode: Lets the stage give up its device memory on request.
gpu_memory_utilization: The share of each device's whole memory that one replica asks for.
kv_cache_dtype: The number format of the KV cache.
kv_cache_memory_bytes: A fixed size for the KV cache, in place of what `gpu_memory_utilization` leaves.
limit_mm_per_prompt: The most images, videos or audio clips in one prompt.
max_model_len: The most tokens in one sequence, prompt and output together.
max_num_batched_tokens: The most tokens that the stage handles in one step.
max_num_seqs: The most requests that the stage works on at once.
mm_processor_cache_gb: The size in GiB of the cache of processed images, video and audio.
skip_mm_profiling: Leaves multimodal inputs out of the memory measurement at start-up.

# The model
attention_backend: The attention kernel of an LLM stage.
compilation_config: How the model is compiled, and for which batch sizes CUDA graphs are captured.
dtype: The number format of weights and activations.
enforce_eager: Runs without compiling and without CUDA graphs, which starts sooner and serves more slowly.
hf_overrides: Values that replace those in the model's config.json.
load_format: How an LLM stage reads its weights. `dummy` makes random ones.
moe_backend: The kernel for mixture-of-experts layers.
quantization: The method by which the weights are quantized.
quantization_config: The quantization method with its options. It beats `quantization`.
revision: The branch, tag or commit of the model on the hub.
seed: The seed of the stage's random numbers.
served_model_name: The name by which clients ask for the model.
subtalker_sampling_params: Sampling for the small model that predicts a talker's further codebooks.
tokenizer: Another tokenizer than the model's own.
trust_remote_code: Lets the engine run Python code that comes with the model.

# Parallelism
allgather_degree: Over how many devices the sequence is split with all-gather attention.
cfg_parallel_size: Over how many devices the branches of classifier-free guidance run side by side.
data_parallel_size: How many full copies of the model one replica holds.
distributed_executor_backend: How the stage's workers are started, such as `mp` for local processes.
enable_expert_parallel: Gives each device whole experts, and does not split each expert.
hsdp_replicate_size: How many copies there are of the sharded weights.
hsdp_shard_size: Over how many devices one copy of the weights is sharded.
parallel_config: The parallel degrees as one mapping. It beats the same keys written flat.
pipeline_parallel_size: Over how many devices the layers are spread, one after another.
ring_degree: Over how many devices the sequence is split with ring attention.
tensor_parallel_size: Over how many devices each layer is split.
text_encoder_tp_size: Over how many devices the text encoder's layers are split.
ulysses_degree: Over how many devices the sequence is split with Ulysses attention.
use_hsdp: Shards a diffusion model's weights over its devices.
vae_patch_parallel_size: Over how many devices the VAE's work is split.

# Diffusion
cache_backend: The method by which denoising steps reuse earlier results.
cache_config: Options for the `cache_backend`.
diffusion_attention_backend: The attention kernel of a diffusion stage.
diffusion_load_format: How a diffusion stage loads its model.
diffusion_offload_config: Which parts of the model wait in host memory, and how they are brought back.
dlo_resident_layers: How many layers stay on the device under distributed layerwise offload.
dlo_use_allgather: Whether offloaded weights are sharded over the ranks and gathered for each layer.
enable_cpu_offload: Keeps the parts of the model that are idle in host memory.
enable_distributed_layerwise_offload: Layerwise offload in which several ranks work together.
enable_layerwise_offload: Keeps layers in host memory and brings each to the device when it is needed.
flow_shift: Shifts the noise schedule of a flow-matching model.
host_weight_runtime_mode: Whether the stage takes its weights from the host's shared weight store.
host_weight_runtime_root: The folder of the host's weight store.
lora_path: The LoRA adapter to load at start-up.
model_class_name: The diffusion pipeline class that runs the model.
step_execution: Schedules a diffusion request step by step, and not as a whole.
vae_use_slicing: Decodes a batch one item at a time, to save memory.
vae_use_tiling: Decodes an image in tiles, to save memory.

# Sampling
detokenize: Whether the stage turns its tokens into text.
extra_args: Values that only this model reads.
guidance_scale: How strongly the prompt steers denoising.
max_tokens: The most tokens that one request generates.
min_tokens: The fewest tokens that a request generates before it may stop.
num_inference_steps: How many denoising steps one request takes.
repetition_penalty: Above 1, makes tokens that have occurred less likely.
stop_token_ids: The tokens at which generation ends.
temperature: How random sampling is. At 0 the likeliest token is always taken.
top_k: Samples only among this many likeliest tokens.
top_p: Samples only among the likeliest tokens that add up to this probability.

# Flags of the server
api_key: The key that clients must send.
api_server_count: How many API server processes share the port.
config: A YAML file of further flags. The command line beats it.
deploy_config: The deploy file. It replaces the bundled one.
headless: Runs one stage without an API server, and joins a frontend elsewhere.
host: The address on which the server listens.
init_timeout: How many seconds all stages together may take to start.
num_gpus: How many devices a diffusion model without a registered pipeline uses.
omni: Serves the model with vLLM-Omni, and not with plain vLLM.
omni_dp_size_local: How many replicas this process starts of the stage that `--stage-id` names.
omni_heartbeat_timeout: After how many silent seconds the frontend gives a replica up.
omni_lb_policy: How requests are spread over a stage's replicas.
omni_master_address: The address at which stages register with the frontend.
omni_master_port: The port at which stages register with the frontend.
omni_replica_address: The address at which the frontend reaches this headless stage.
port: The port on which the server listens.
stage_init_timeout: How many seconds one stage may take to start.
stage_overrides: Settings for single stages, as JSON by stage id. They beat the file and the other flags.
strategy_config: A file that gives each stage's parallel layout by its role.
