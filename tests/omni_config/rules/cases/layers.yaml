child-beats-base:
  input: |
    # base.yaml
    pipeline: voxcpm2
    dtype: float16
    stages: [{stage_id: 0, max_num_seqs: 8, env: {A: "1"}, default_sampling_params: {top_k: 5}}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, dtype: bfloat16, engine_args: {max_num_seqs: 4}, env: {A: "2"}, default_sampling_params: null}]
  expect: []
flags-beat-file:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]
    $ omni-config check deploy.yaml -- --max-num-seqs 4 --stage-overrides '{"0": {"max_num_seqs": 2}}'
  expect: []
platform-beats-stage:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]
    platforms: {cuda: {stages: [{stage_id: 0, max_num_seqs: 4}]}, rocm: {stages: [{stage_id: 0, max_num_seqs: 2}]}}
  expect: []
stage-beats-top-level-on-one-stage:
  input: |
    pipeline: qwen3_tts
    dtype: float16
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1", dtype: float32}]
  expect: []
command-line-beats-config-file:
  input: |
    # flags.yaml
    max-num-seqs: 8
    $ omni-config check --pipeline voxcpm2 -- --config flags.yaml --max-num-seqs 4
  expect: []
every-stage-beats-top-level:
  input: |
    pipeline: voxcpm2
    dtype: float16
    stages: [{stage_id: 0, dtype: float32}]
  expect: ["warning overridden-setting dtype :2"]
  related: [3]
every-stage-restates-top-level:
  input: |
    pipeline: voxcpm2
    dtype: float16
    stages: [{stage_id: 0, dtype: float16}]
  expect: ["note redundant-setting dtype :2"]
inherited-stage-beats-own-top-level:
  input: |
    # base.yaml
    pipeline: qwen3_tts
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1", dtype: float32}]
    # deploy.yaml
    base_config: base.yaml
    dtype: float16
  expect: ["warning overridden-setting dtype :2"]
  says: [on stage 1 (code2wav)]
inherited-runtime-beats-flat:
  input: |
    # base.yaml
    pipeline: voxcpm2
    stages: [{stage_id: 0, runtime: {devices: "0"}}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, devices: "1"}]
  expect: ["warning overridden-setting stages.0.devices :2"]
  says: ["write it as `runtime.devices`"]
inherited-platform-beats-child:
  input: |
    # base.yaml
    pipeline: voxcpm2
    stages: [{stage_id: 0}]
    platforms: {cuda: {stages: [{stage_id: 0, max_num_seqs: 4}]}}
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, max_num_seqs: 32}]
  expect: ["warning overridden-setting stages.0.max_num_seqs :2"]
extras-beat-flat:
  input: |
    pipeline: voxcpm2
    stages:
      - stage_id: 0
        max_num_seqs: 32
        engine_extras: {max_num_seqs: 4}
  expect: ["warning overridden-setting stages.0.max_num_seqs :4"]
  related: [5]
extras-beat-platform:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, engine_extras: {max_num_seqs: 4}}]
    platforms: {cuda: {stages: [{stage_id: 0, max_num_seqs: 32}]}}
  expect: ["warning overridden-setting platforms.cuda.stages.0.max_num_seqs :3"]
null-in-extras-erases-flat:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 32, engine_extras: {max_num_seqs: null}}]
  expect: ["warning overridden-setting stages.0.max_num_seqs :2"]
nested-degree-beats-flag:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, parallel_config: {tensor_parallel_size: 1}}]
    $ omni-config check deploy.yaml -- --tensor-parallel-size 2
  expect: ["warning overridden-setting tensor_parallel_size"]
  related: [2]
quantization-config-beats-flag:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, quantization_config: fp8}]
    $ omni-config check deploy.yaml -- --quantization awq
  expect: ["warning overridden-setting quantization"]
stage-tokenizer-beats-flag:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, tokenizer: own}]
    $ omni-config check deploy.yaml -- --tokenizer other
  expect: ["warning overridden-setting tokenizer"]
flag-given-twice:
  input: |
    $ omni-config check --pipeline voxcpm2 -- --max-num-seqs 4 --max-num-seqs 8
  expect: ["warning overridden-setting max_num_seqs"]
stage-overrides-given-twice:
  input: |
    $ omni-config check --pipeline qwen3_tts -- --stage-overrides '{"0": {"max_num_seqs": 4}}' --stage-overrides '{"1": {"max_num_seqs": 4}}'
  expect: ["warning replaced-mapping stage_overrides"]
  says: [max_num_seqs]
child-restates-part-of-degrees:
  input: |
    # base.yaml
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, parallel_config: {tensor_parallel_size: 2, ulysses_degree: 2}}]
    # deploy.yaml
    base_config: base.yaml
    stages:
      - stage_id: 0
        parallel_config:
          ulysses_degree: 4
  expect: ["warning replaced-mapping stages.0.parallel_config :4"]
  says: [tensor_parallel_size]
  related: [5]
child-drops-only-defaults:
  input: |
    # base.yaml
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, parallel_config: {tensor_parallel_size: 1, ulysses_degree: 2}}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, parallel_config: {ulysses_degree: 4}}]
  expect: ["note replaced-mapping stages.0.parallel_config :2"]
override-replaces-env:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {A: "1"}}]
    $ omni-config check deploy.yaml -- --stage-overrides '{"0": {"env": {"B": "2"}}}'
  expect: ["warning replaced-mapping stage_overrides.0.env"]
null-override-clears-nothing:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_model_len: 512}]
    $ omni-config check deploy.yaml -- --stage-overrides '{"0": {"max_model_len": null}}'
  expect: ["warning overridden-setting stage_overrides.0.max_model_len"]
null-in-platform-keeps-devices:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "1"}]
    platforms: {cuda: {stages: [{stage_id: 0, devices: null}]}}
  expect: ["warning overridden-setting platforms.cuda.stages.0.devices :3"]
null-that-erases-nothing:
  input: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_model_len: null}]
  expect: ["note redundant-setting stages.0.max_model_len :2"]
repeated-id-hides-a-stage:
  input: |
    pipeline: qwen3_tts
    stages:
      - stage_id: 0
        devices: "0"
        max_num_seqs: 8
      - stage_id: 0
        devices: "1"
  expect: ["warning repeated-stage stages.0.stage_id :6"]
  says: [max_num_seqs, no entry for stage 1]
  related: [2, 3, 5]
ids-counted-from-one:
  input: |
    pipeline: qwen3_tts
    stages:
      - {stage_id: 1, devices: "1"}
      - {stage_id: 2, max_num_seqs: 8}
  expect: ["warning unknown-stage stages.2.stage_id :4"]
  says: [max_num_seqs, no entry for stage 0]
smaller-pipeline-than-the-base:
  input: |
    # base.yaml
    pipeline: qwen2_5_omni
    stages: [{stage_id: 0}, {stage_id: 1, devices: "1"}, {stage_id: 2, devices: "2"}]
    # deploy.yaml
    base_config: base.yaml
    pipeline: qwen2_5_omni_thinker_only
  expect: []
override-for-missing-stage:
  input: |
    $ omni-config check --pipeline voxcpm2 -- --stage-overrides '{"3": {"max_num_seqs": 4}}'
  expect: ["warning unknown-stage stage_overrides.3"]
  says: [max_num_seqs]
no-stages-at-all:
  input: |
    pipeline: qwen3_tts
  expect: ["warning missing-stage pipeline :1"]
stages-misspelt:
  input: |
    pipeline: qwen3_tts
    stage: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
  expect: ["warning unread-key stage :2"]
  says: ["did you mean `stages`?"]
base-lists-the-other-stage:
  input: |
    # base.yaml
    pipeline: qwen3_tts
    stages: [{stage_id: 1, devices: "1"}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, devices: "0"}]
  expect: []
bundled-default-is-not-blamed:
  input: |
    $ omni-config check --pipeline ming_tts
  expect: []
