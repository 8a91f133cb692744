family: {title: Flags, position: 30}

unknown-flag:
  severity: error
  judges_a_name: true
  summary: "`vllm serve --omni` has no such flag."
  details: There are no flags for single stages; `--stage-overrides` does that.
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
  details: A diffusion stage also refuses some flags that are meant for the LLM stage beside it.
  bad: |
    $ omni-config check --pipeline voxcpm2 -- --vae-use-tiling
  good: |
    $ omni-config check --pipeline wan2_2_ti2v -- --vae-use-tiling

conflicting-flags:
  severity: error
  summary: A flag needs another, or excludes it.
  details: Most concern the roles of a deployment that is spread over several processes.
  bad: |
    $ omni-config check --pipeline qwen3_tts -- --stage-id 1 --headless
  good: |
    $ omni-config check --pipeline qwen3_tts -- --stage-id 1 --headless --omni-master-address 10.0.0.1 --omni-master-port 26000

invalid-stage-id:
  severity: error
  summary: A stage id is not one.
  details: "`--stage-id` takes an id of the pipeline or `none`, and `--stage-overrides` is keyed by ids, not by names."
  bad: |
    $ omni-config check --pipeline qwen3_tts -- --stage-overrides '{"code2wav": {"max_num_seqs": 8}}'
  good: |
    $ omni-config check --pipeline qwen3_tts -- --stage-overrides '{"1": {"max_num_seqs": 8}}'

invalid-strategy:
  severity: error
  summary: The `--strategy-config` file is not valid, or contradicts the deploy file.
  details: It names stages by their `model_stage`. A size that the deploy file sets differently is refused.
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
  details: "`--omni-dp-size-local` does, and its default is 1. It is an error if `devices` does not fit that number."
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
  details: "`omni-launch` sets the variables itself, and leaves this rule out."
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {NCCL_DEBUG: INFO}}]
    $ omni-config check deploy.yaml -- --headless --stage-id 0 --omni-master-address 10.0.0.1 --omni-master-port 26000
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {NCCL_DEBUG: INFO}}]
