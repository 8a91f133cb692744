family: {title: Flags, position: 30}

unknown-flag:
  severity: error
  judges_a_name: true
  summary: "`vllm serve --omni` has no such flag."
  details: The engine has no flags for a single stage. Use `--stage-overrides` to change one.
  bad: |
    $ omni-config check --pipeline voxcpm2 -- --stage-0-devices 1
  good: |
    $ omni-config check --pipeline voxcpm2 -- --stage-overrides '{"0": {"devices": "1"}}'

unknown-keyword:
  severity: warning
  summary: "`Omni(...)` or `AsyncOmni(...)` has no such keyword."
  details: >-
    The constructor takes any keyword and says nothing of one that it does not know. It is an error if the pipeline has
    a diffusion stage, which refuses it, or if the release has removed the keyword.
  bad: |
    # speak.py
    from vllm_omni import Omni
    Omni(model="Qwen/Qwen3-TTS-12Hz-1.7B-Base", max_num_seq=16)
    $ omni-config check speak.py
  good: |
    # speak.py
    from vllm_omni import Omni
    Omni(model="Qwen/Qwen3-TTS-12Hz-1.7B-Base", max_num_seqs=16)
    $ omni-config check speak.py

invalid-flag-value:
  severity: error
  summary: A flag's value is missing, of the wrong type or not among its choices.
  details: That includes broken JSON.
  bad: |
    $ omni-config check --pipeline voxcpm2 -- --stage-overrides '{0: {"max_num_seqs": 8}}'
  good: |
    $ omni-config check --pipeline voxcpm2 -- --stage-overrides '{"0": {"max_num_seqs": 8}}'

unowned-flag:
  severity: error
  summary: No stage of the pipeline takes the flag.
  details: >-
    Some flags are only for LLM stages, and some only for diffusion stages. In a pipeline that has both kinds, the
    diffusion stage also refuses some flags that are meant for the LLM stage. Put such a setting on the LLM stage, in
    the deploy file or in `--stage-overrides`.
  bad: |
    $ omni-config check --pipeline voxcpm2 -- --vae-use-tiling
  good: |
    $ omni-config check --pipeline wan2_2_ti2v -- --vae-use-tiling

conflicting-flags:
  severity: error
  summary: A flag needs another flag that is missing, or cannot be combined with one that is given.
  details: >-
    Most of these are flags that spread a deployment over several processes, such as `--headless` and `--stage-id`.
  bad: |
    $ omni-config check --pipeline qwen3_tts -- --stage-id 1 --headless
  good: |
    $ omni-config check --pipeline qwen3_tts -- --stage-id 1 --headless --omni-master-address 10.0.0.1 --omni-master-port 26000

invalid-stage-id:
  severity: error
  summary: A value that should be a stage id is not the id of any stage.
  details: >-
    `--stage-id` takes the number of one of the pipeline's stages, or `none`. The keys of `--stage-overrides` are those
    numbers too, and not the stages' names.
  bad: |
    $ omni-config check --pipeline qwen3_tts -- --stage-overrides '{"code2wav": {"max_num_seqs": 8}}'
  good: |
    $ omni-config check --pipeline qwen3_tts -- --stage-overrides '{"1": {"max_num_seqs": 8}}'

invalid-strategy:
  severity: error
  summary: The `--strategy-config` file is not valid, or contradicts the deploy file.
  details: >-
    A strategy file names each stage by its `model_stage`, and not by its id. The engine refuses a parallel size to
    which the deploy file gives another value.
  bad: |
    # strategy.yaml
    strategies: {thinker: [{axis: tp, size: 2}]}
    $ omni-config check --pipeline wan2_2_ti2v -- --strategy-config strategy.yaml
  good: |
    # strategy.yaml
    strategies: {dit: [{axis: tp, size: 2}]}
    $ omni-config check --pipeline wan2_2_ti2v -- --strategy-config strategy.yaml

inert-flag:
  severity: warning
  summary: The flag is accepted and nothing reads it.
  details: Some, such as `--num-gpus`, work only for a diffusion model that has no registry entry.
  bad: |
    $ omni-config check --pipeline qwen3_tts -- --worker-backend ray
  good: |
    $ omni-config check --pipeline qwen3_tts

role-replicas:
  severity: warning
  summary: "`num_replicas` does not decide how many replicas a process with `--stage-id` starts."
  details: >-
    Such a process takes that number from `--omni-dp-size-local`, whose default is 1. The finding is an error if the
    stage's `devices` does not match that number.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2, devices: "0"}]
    $ omni-config check deploy.yaml -- --stage-id 0 --omni-master-address 10.0.0.1 --omni-master-port 26000
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2, devices: "0,1"}]
    $ omni-config check deploy.yaml -- --stage-id 0 --omni-master-address 10.0.0.1 --omni-master-port 26000 --omni-dp-size-local 2

headless-env:
  severity: warning
  summary: A stage's `env` is not applied under `vllm serve --headless`.
  details: >-
    A stage that is started on its own in this way does not get the variables. `omni-launch` sets them itself, so the
    rule does not apply to its commands.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {NCCL_DEBUG: INFO}}]
    $ omni-config check deploy.yaml -- --headless --stage-id 0 --omni-master-address 10.0.0.1 --omni-master-port 26000
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {NCCL_DEBUG: INFO}}]
