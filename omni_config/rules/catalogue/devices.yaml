family: {title: Devices and memory, position: 50}

device-count:
  severity: error
  summary: The number of `devices` does not fit the parallel degrees and replicas.
  details: >-
    An LLM stage needs exactly tensor x pipeline x data parallel size, or that many for each replica. A diffusion
    stage needs at least the product of its degrees. A global flag reaches every stage.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0", tensor_parallel_size: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,1", tensor_parallel_size: 2}]

invalid-parallelism:
  severity: error
  summary: Parallel degrees exclude each other.
  details: HSDP, for one, cannot be combined with tensor, pipeline or data parallelism.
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
  details: There are no ranges and no `cuda:` prefix.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, devices: "0-1", ulysses_degree: 2}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, devices: "0,1", ulysses_degree: 2}]

repeated-device:
  severity: error
  summary: Two ranks of one replica are given the same device.
  details: The engine's count passes, and the ranks then fail to form a group. Different replicas may share a device.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,0", tensor_parallel_size: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,1", tensor_parallel_size: 2}]

replica-devices:
  severity: error
  summary: Devices for one replica are given to several, and do not start at 0.
  details: The engine reads such a list as offsets into each replica's share of the devices.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "1", num_replicas: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "1,2", num_replicas: 2}]

device-template:
  severity: note
  summary: Devices for one replica are repeated, shifted, for the others.
  details: '`"0"` with two replicas puts them on devices 0 and 1. `"0,0"` makes them share.'
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0", num_replicas: 2}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0,1", num_replicas: 2}]

replicas-share-devices:
  severity: note
  summary: Replicas without `devices` all use the same ones.
  details: It is a warning for a diffusion stage, which has no memory share to keep them apart.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2, gpu_memory_utilization: 0.4}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2, devices: "0,1"}]

idle-devices:
  severity: note
  summary: A diffusion stage is given more devices than it uses.
  details: Its parallel degrees decide how many it takes.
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
    The engine does not add them up: a stage that starts late gets what is left, and fails if no KV cache fits. Only
    the stages that fill their share with a KV cache count, with vLLM's default if they name none. The share of a
    generation or diffusion stage, or of one with `kv_cache_memory_bytes`, reserves nothing.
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
    A stage uses a GPU that is not there, or a lower bound on its weights and the KV cache for one request exceeds its
    share or the GPU. [fit.md](fit.md) has the arithmetic.
  bad: |
    $ omni-config check --model Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --gpus 1x12
  good: |
    $ omni-config check --model Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --gpus 1xL4
