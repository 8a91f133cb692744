pipeline-constraints:
  input: |
    pipeline: qwen3_tts
    stages:
      - stage_id: 0
        devices: "0"
        default_sampling_params: {detokenize: false, stop_token_ids: [2150]}
      - stage_id: 1
        devices: "1"
        default_sampling_params: {detokenize: true, stop_token_ids: [0]}
  expect:
    - "warning fixed-by-pipeline stages.0.default_sampling_params.detokenize :5"
    - "warning fixed-by-pipeline stages.0.default_sampling_params.stop_token_ids :5"
    - "warning fixed-by-pipeline stages.1.default_sampling_params.detokenize :8"
topology-restated:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, final_output_type: audio}]
  expect: ["warning fixed-by-pipeline stages.0.final_output_type :2"]
anchor-holder:
  input: |
    pipeline: voxcpm2
    common: &common {max_num_seqs: 8}
    stages: [{stage_id: 0, <<: *common}]
  expect: []
top-level-restates-what-runs:
  input: |
    pipeline: voxcpm2
    tensor_parallel_size: 1
  expect: ["note redundant-setting tensor_parallel_size :2"]
top-level-sampling:
  input: |
    pipeline: voxcpm2
    default_sampling_params:
      temperature: 0.2
  expect: ["warning misplaced-setting default_sampling_params :2"]
  says: [temperature]
  related: [3]
server-flag-in-the-file:
  input: |
    pipeline: voxcpm2
    api_key: sk-live-1234
  expect: ["warning misplaced-setting api_key :2"]
  says: ["`--api-key`", "***"]
key-of-a-later-release:
  input: |
    pipeline: voxcpm2
    cuda_mps: true
    stages: [{stage_id: 0, devices: "0"}]
  expect: ["warning unread-key cuda_mps :2"]
  says: [added in 0.32.0rc1]
  0.32.0rc1: []
platform-in-capitals:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0}]
    platforms:
      CUDA:
        stages: [{stage_id: 0, max_num_seqs: 4}]
  expect: ["warning unknown-platform platforms.CUDA :4"]
  says: ["did you mean `cuda`?", max_num_seqs]
platform-wide-key:
  input: |
    pipeline: voxcpm2
    platforms: {cuda: {dtype: float16}}
  expect: ["warning misplaced-setting platforms.cuda.dtype :2"]
flat-beside-engine-args:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0"}]
    platforms:
      cuda:
        stages:
          - stage_id: 0
            devices: "1"
            max_model_len: 512
            engine_args: {max_num_seqs: 4}
  expect: ["warning misplaced-setting platforms.cuda.stages.0.devices :7"]
  says: [max_model_len]
  related: [8, 9]
batch-size-under-runtime:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, runtime: {max_batch_size: 4}}]
  expect: ["warning misplaced-setting stages.0.runtime.max_batch_size :2"]
  says: [max_num_seqs]
chunking-quoted:
  input: |
    pipeline: qwen3_tts
    async_chunk: "false"
    stages: &two [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
  expect: ["warning reinterpreted-value async_chunk :2"]
  0.32.0rc1: ["error invalid-value async_chunk :2"]
chunking-null:
  input: |
    pipeline: qwen3_tts
    async_chunk:
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
  expect: ["warning reinterpreted-value async_chunk :2"]
  0.32.0rc1: ["note redundant-setting async_chunk :2"]
chunking-without-producer:
  input: |
    pipeline: glm_image
    async_chunk: true
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
  expect: ["error unsupported-async-chunk async_chunk :2"]
  0.32.0rc1: ["warning inactive-setting async_chunk :2"]
stage-cannot-opt-in:
  input: |
    pipeline: qwen3_tts
    async_chunk: false
    stages: [{stage_id: 0, devices: "0", async_chunk: true}, {stage_id: 1, devices: "1"}]
  expect: ["warning inactive-setting stages.0.async_chunk :3"]
  related: [2]
override-cannot-nest-degrees:
  input: |
    $ omni-config check --pipeline voxcpm2 -- --stage-overrides '{"0": {"parallel_config": {"tensor_parallel_size": 2}}}'
  expect: ["warning dropped-setting stage_overrides.0.parallel_config"]
  says: [tensor_parallel_size]
gpu-count-on-registered-pipeline:
  input: |
    $ omni-config check --pipeline wan2_2_ti2v -- --num-gpus 2
  expect: ["warning inert-flag num_gpus"]
guardrails:
  input: |
    $ omni-config check --pipeline wan2_2_ti2v -- --no-guardrails
  expect: ["warning inert-flag no_guardrails"]
  0.32.0rc1: []
seed-on-diffusion:
  input: |
    $ omni-config check --pipeline wan2_2_ti2v -- --seed 7
  expect: ["warning dropped-setting seed"]
seed-on-both-kinds:
  input: |
    $ omni-config check --pipeline glm_image -- --seed 7
  expect: ["warning dropped-setting seed"]
  says: [on stage 1]
flag-for-one-kind:
  input: |
    $ omni-config check --pipeline glm_image -- --vae-use-tiling
  expect: []
loader-key-on-llm:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_weight_load_threads: 16}]
  expect: ["warning dropped-setting stages.0.num_weight_load_threads :2"]
vllm-key-on-diffusion:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, attention_backend: FLASH_ATTN}]
  expect: ["warning dropped-setting stages.0.attention_backend :2"]
  says: [diffusion_attention_backend]
batch-size-on-diffusion:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, max_batch_size: 4}]
  expect: ["warning dropped-setting stages.0.max_batch_size :2"]
  says: [max_num_seqs]
sequence-size-differs:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, parallel_config: {sequence_parallel_size: 2}}]
  expect: ["warning dropped-setting stages.0.parallel_config.sequence_parallel_size :2"]
sequence-size-agrees:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, parallel_config: {sequence_parallel_size: 2, ulysses_degree: 2}}]
  expect: ["note redundant-setting stages.0.parallel_config.sequence_parallel_size :2"]
cache-key-misspelt:
  input: |
    pipeline: bagel_single_stage
    stages: [{stage_id: 0, cache_backend: tea_cache, cache_config: {rel_l1_threshold: 0.3}}]
  expect: ["warning unread-key stages.0.cache_config.rel_l1_threshold :2"]
  says: ["did you mean `rel_l1_thresh`?"]
cache-config-not-json:
  input: |
    $ omni-config check --pipeline bagel_single_stage -- --cache-backend tea_cache --cache-config 'rel_l1_thresh=0.3'
  expect: ["warning dropped-setting cache_config"]
two-offload-flags:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, enable_cpu_offload: true, enable_layerwise_offload: true}]
  expect: ["warning inactive-setting stages.0.enable_cpu_offload :2"]
store-root-without-mode:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, host_weight_runtime_root: /srv/weights}]
  expect: ["warning unused-host-weights stages.0.host_weight_runtime_root :2"]
store-with-all-gather:
  input: |
    pipeline: wan2_2_ti2v
    stages:
      - {stage_id: 0, host_weight_runtime_mode: preferred, host_weight_runtime_root: /srv/w, enable_distributed_layerwise_offload: true}
  expect: ["warning unused-host-weights stages.0.host_weight_runtime_mode :3"]
generic-diffusion-file:
  input: |
    stages:
      - stage_id: 0
        vae_use_tiling: true
        cache_backend: tea_cache
    $ omni-config check deploy.yaml --model Qwen/Qwen-Image
  expect: ["warning dropped-setting stages.0.vae_use_tiling :3"]
  says: [cache_backend]
  related: [1, 4]
  0.32.0rc1: ["warning dropped-setting stages.0.cache_backend :4"]
sessions-in-turn-mode:
  input: |
    pipeline: voxcpm2
    duplex_session: {max_sessions: 4}
  expect: ["warning inactive-setting duplex_session.max_sessions :2"]
pooling-defaults-without-pooling:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_pooling_params: {dimensions: 8}}]
  expect: ["warning inactive-setting stages.0.default_pooling_params :2"]
session-mode-misspelt:
  input: |
    pipeline: voxcpm2
    session_mode: duplx
  expect: ["warning unknown-choice session_mode :2"]
env-values:
  input: |
    pipeline: voxcpm2
    stages:
      - stage_id: 0
        env:
          THREADS: 4
          AS_PYTHON_SPELLS_IT: True
          VERSION: 1.10
          UNSET: null
          CACHE: $HOME/cache
  expect:
    - "warning reinterpreted-value stages.0.env.VERSION :7"
    - "warning reinterpreted-value stages.0.env.UNSET :8"
    - "warning reinterpreted-value stages.0.env.CACHE :9"
visibility-beside-devices:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0", env: {CUDA_VISIBLE_DEVICES: "3"}}]
  expect: ["warning late-env stages.0.env.CUDA_VISIBLE_DEVICES :2"]
env-of-another-headless-stage:
  input: |
    pipeline: qwen3_tts
    stages: [{stage_id: 0, env: {A: "1"}}, {stage_id: 1}]
    $ omni-config check deploy.yaml -- --headless --stage-id 1 --omni-master-address 127.0.0.1 --omni-master-port 26000
  expect: []
strategy-key:
  input: |
    # strategy.yaml
    strategies: {dit: [{axis: tp, size: 2, devices: "0,1"}]}
    $ omni-config check --pipeline wan2_2_ti2v -- --strategy-config strategy.yaml
  expect: ["warning unread-key strategies.dit.0.devices strategy.yaml:1"]
fraction-of-a-replica:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2.7, devices: "0,1"}]
  expect: ["warning reinterpreted-value stages.0.num_replicas :2"]
none-as-a-path:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, lora_path: None}]
  expect: ["warning none-as-text stages.0.lora_path :2"]
none-as-a-path-flag:
  input: |
    $ omni-config check --pipeline wan2_2_ti2v -- --lora-path None
  expect: ["warning none-as-text lora_path"]
cache-config-without-a-backend:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_config: {rel_l1_thresh: 0.3}}]
  expect: ["warning inactive-setting stages.0.cache_config :2"]
resident-layers-without-offload:
  input: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, dlo_resident_layers: 4, dlo_use_allgather: false}]
  expect: ["warning inactive-setting stages.0.dlo_resident_layers :2"]
dropped-key-at-its-default:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, enable_multithread_weight_load: true}]
  expect: ["warning dropped-setting stages.0.enable_multithread_weight_load :2"]
dropped-key-turned-off:
  input: |
    pipeline: wan2_2_ti2v
    enable_chunked_prefill: false
  expect: ["note redundant-setting enable_chunked_prefill :2"]
