family: {title: Stages that cannot start, position: 70}

token-budget:
  severity: error
  summary: "`max_num_batched_tokens` is too small for the stage."
  details: It must be at least `max_num_seqs`. If chunked prefill is off, it must also be at least `max_model_len`.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_model_len: 4096, max_num_batched_tokens: 512, enable_chunked_prefill: false}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_model_len: 4096, max_num_batched_tokens: 512}]

unsupported-async-chunk:
  severity: error
  summary: "`async_chunk` is on for a pipeline whose stages cannot stream to each other."
  details: >-
    In 0.30.0, `async_chunk` is on unless you turn it off. 0.32.0rc1 turns it off by itself for such a pipeline, so
    there the setting is reported as an `inactive-setting`.
  bad: |
    pipeline: glm_image
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
  good: |
    pipeline: glm_image
    async_chunk: false
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]

async-chunk-mismatch:
  severity: error
  summary: One of two connected stages turns `async_chunk` off, and the other does not.
  details: The sending stage and the receiving stage must agree on whether data comes in chunks.
  bad: |
    pipeline: qwen3_tts
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1", async_chunk: false}]
  good: |
    pipeline: qwen3_tts
    async_chunk: false
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]

unsupported-model-runner:
  severity: error
  summary: "`model_runner: v2` does not run on this platform, or in this session mode."
  details: "To keep `v2` on other platforms, set `model_runner: v1` in this platform's section."
  bad: |
    pipeline: voxcpm2
    model_runner: v2
    $ omni-config check deploy.yaml --platform npu
  good: |
    pipeline: voxcpm2
    model_runner: v2
    platforms: {npu: {model_runner: v1}}
    $ omni-config check deploy.yaml --platform npu

missing-session-mode:
  severity: error
  summary: A pipeline that can serve duplex sessions has no `session_mode`.
  details: The API server refuses to start. A few such pipelines default to `turn`, and need none.
  bad: |
    pipeline: minicpmo_4_5
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}, {stage_id: 2, devices: "2"}]
  good: |
    pipeline: minicpmo_4_5
    session_mode: turn
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}, {stage_id: 2, devices: "2"}]

diffusion-conflict:
  severity: error
  summary: Offload, cache, compile or KV transfer settings of a diffusion stage do not go together.
  details: The engine notices only when it starts that stage, which may be after the other stages have loaded.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, enable_distributed_layerwise_offload: true, dlo_resident_layers: 4}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, enable_distributed_layerwise_offload: true, dlo_resident_layers: 4, dlo_use_allgather: false}]

kv-transfer-layout:
  severity: error
  summary: A pipeline with a diffusion stage uses `kv_transfer_config` in a way that the engine does not support.
  details: The engine supports only an LLM stage 0 as `kv_producer`, with a diffusion stage 1 as `kv_consumer`.
  bad: |
    pipeline: glm_image
    async_chunk: false
    stages:
      - {stage_id: 0, devices: "0", kv_transfer_config: {kv_connector: MooncakeConnector, kv_role: kv_producer}}
      - {stage_id: 1, devices: "1"}
  good: |
    pipeline: glm_image
    async_chunk: false
    stages:
      - {stage_id: 0, devices: "0", kv_transfer_config: {kv_connector: MooncakeConnector, kv_role: kv_producer}}
      - stage_id: 1
        devices: "1"
        kv_transfer_config: {kv_connector: MooncakeConnector, kv_role: kv_consumer, engine_id: dit}
        diffusion_kv_mode: paged_scheduler
        diffusion_kv_max_rows_per_request: 2

needs-one-process:
  severity: error
  summary: A setting works only while one process starts every stage itself.
  details: >-
    From 0.32 on, these settings are `replica_policy: least_sessions` and `cuda_mps`, which several bundled files set.
    Neither works with `--stage-id`, or in the split layout of `omni-launch`. That layout does not allow an
    `--api-server-count` above 1 either. `cuda_mps` also needs the CUDA platform, and every stage must be an LLM stage
    whose `devices` has one GPU number for each replica.
  bad: |
    pipeline: qwen3_tts
    cuda_mps: true
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "0"}]
    $ omni-config check deploy.yaml --target 0.32.0rc1 -- --stage-id 0 --omni-master-address 127.0.0.1 --omni-master-port 26000
  good: |
    pipeline: qwen3_tts
    cuda_mps: true
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "0"}]
    $ omni-config check deploy.yaml --target 0.32.0rc1
