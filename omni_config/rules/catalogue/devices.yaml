family: {title: Devices and memory, position: 50}

device-count:
  severity: error
  summary: The number of `devices` does not match the stage's parallel degrees and replicas.
  details: >-
    An LLM stage needs exactly as many devices as the product of its tensor, pipeline and data parallel sizes, or that
    many for each replica. A diffusion stage needs at least the product of its parallel degrees. A flag such as
    `--tensor-parallel-size` applies to every stage, so it can cause this on a stage that you did not mean.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0", tensor_parallel_size: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,1", tensor_parallel_size: 2}]

invalid-parallelism:
  severity: error
  summary: Parallel degrees exclude each other.
  details: For example, HSDP cannot be combined with tensor, pipeline or data parallelism.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, use_hsdp: true, hsdp_shard_size: 2, tensor_parallel_size: 2}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, use_hsdp: true, hsdp_shard_size: 2}]

invalid-device-id:
  severity: error
  fix: unsafe
  summary: "`devices` holds something other than ids with commas between them."
  details: The engine understands neither a range such as `0-1` nor a prefix such as `cuda:`.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, devices: "0-1", ulysses_degree: 2}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, devices: "0,1", ulysses_degree: 2}]

repeated-device:
  severity: error
  summary: Two ranks of one replica are given the same device.
  details: >-
    The engine only counts the ids, so it accepts the list, and the replica's processes then fail to connect to each
    other. Different replicas may share a device.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,0", tensor_parallel_size: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,1", tensor_parallel_size: 2}]

replica-devices:
  severity: error
  summary: A stage has several replicas, but `devices` lists only enough for one and does not start at 0.
  details: >-
    The engine does not take such a list for GPU ids. It gives each replica a block of consecutive devices, and reads
    the list as offsets into that block. List the devices of every replica instead.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "1", num_replicas: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "1,2", num_replicas: 2}]

device-template:
  severity: note
  summary: "`devices` lists only the first replica's GPUs, so the other replicas take the GPUs that follow."
  details: >-
    `"0"` with two replicas puts them on devices 0 and 1. Write `"0,0"` to put both on device 0.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0", num_replicas: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,1", num_replicas: 2}]

replicas-share-devices:
  severity: note
  summary: A stage has several replicas and no `devices`, so they all run on the same GPUs.
  details: >-
    The finding is a warning for a diffusion stage, because no memory share limits what each of its replicas takes.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2, gpu_memory_utilization: 0.4}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2, devices: "0,1"}]

idle-devices:
  severity: note
  summary: A diffusion stage is given more devices than it uses.
  details: The stage takes as many devices as the product of its parallel degrees, and the others stay idle.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, devices: "0,1"}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, devices: "0,1", ulysses_degree: 2}]

memory-oversubscribed:
  severity: warning
  summary: The memory shares on one GPU add up to more than 1.
  details: >-
    A stage's share is its `gpu_memory_utilization`, or vLLM's default if it sets none. The engine does not add the
    shares up. A stage that starts late gets whatever is left, and fails if that leaves no room for a KV cache. The rule
    counts only the stages that fill their share with a KV cache. The share of a generation or diffusion stage, or of a
    stage with `kv_cache_memory_bytes`, reserves nothing.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,0", num_replicas: 2, gpu_memory_utilization: 0.6}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,0", num_replicas: 2, gpu_memory_utilization: 0.45}]

does-not-fit:
  severity: error
  summary: The layout does not fit the machine described with `--gpus`.
  details: >-
    Either a stage uses a GPU that the machine does not have, or the least memory that it needs is more than its share
    or its GPU. That least amount is its weights and the KV cache for one request. [fit.md](fit.md) has the arithmetic.
  bad: |
    $ omni-config check --model Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --gpus 1x12
  good: |
    $ omni-config check --model Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --gpus 1xL4
