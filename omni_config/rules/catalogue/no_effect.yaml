family: {title: Settings without effect, position: 40}

fixed-by-pipeline:
  severity: warning
  fix: safe
  summary: The pipeline decides this setting, whatever the file says.
  details: >-
    Restating its value is reported too, because the line invites an edit that would do nothing. `stop_token_ids` is
    added to, not replaced, so further ids are fine.
  bad: |
    pipeline: voxcpm2
    stages:
      - stage_id: 0
        default_sampling_params:
          detokenize: true
          stop_token_ids: [7]
  good: |
    pipeline: voxcpm2
    stages:
      - stage_id: 0
        default_sampling_params:
          stop_token_ids: [7]

overridden-setting:
  severity: warning
  summary: A setting loses to one that looks weaker.
  details: >-
    A base file wins if it uses a stronger spelling or a platform section, and a file beats a flag with a nested
    `parallel_config` or a `quantization_config`. A file that beats its base, or a flag that beats a file, is no
    finding. [precedence.md](precedence.md) has the order.
  bad: |
    # base.yaml
    pipeline: voxcpm2
    stages: [{stage_id: 0, engine_args: {max_num_seqs: 8}}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, max_num_seqs: 32}]
  good: |
    # base.yaml
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, max_num_seqs: 32}]

replaced-mapping:
  severity: warning
  summary: Restating part of a mapping loses the rest of it.
  details: >-
    Only sampling and pooling defaults, `engine_args`, `engine_extras` and `connectors` are merged with the base's.
    It is a note if all that is lost equals the default.
  bad: |
    # base.yaml
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {NCCL_DEBUG: INFO}}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, env: {OMP_NUM_THREADS: "4"}}]
  good: |
    # base.yaml
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {NCCL_DEBUG: INFO}}]
    # deploy.yaml
    base_config: base.yaml
    stages: [{stage_id: 0, env: {NCCL_DEBUG: INFO, OMP_NUM_THREADS: "4"}}]

unread-key:
  severity: warning
  fix: unsafe
  summary: The engine does not read this key, and does not say so.
  details: >-
    It is silent about unknown keys at the top level, in a platform section, under `runtime`, beside a connector's
    `name`, in an edge, in `cache_config` and in a strategy. A key that only holds anchors is fine. Where no other key
    is close, `--fix` removes it.
  bad: |
    pipeline: voxcpm2
    trust_remote_codes: true
  good: |
    pipeline: voxcpm2
    trust_remote_code: true

misplaced-setting:
  severity: warning
  summary: A real setting stands where the engine does not look for it.
  details: >-
    Few stage keys work at the top level. A platform section reads little but `stages`, never wiring, and no flat keys
    in an entry that has `engine_args`.
  bad: |
    pipeline: voxcpm2
    enforce_eager: true
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, enforce_eager: true}]

dropped-setting:
  severity: warning
  fix: safe
  summary: The engine accepts a setting and never passes it to the stage.
  details: >-
    Diffusion stages drop most of vLLM's keys, `--stage-overrides` cannot set sampling defaults, and 0.30.0 ignores
    the whole deploy file for a diffusion model that has no registry entry. There is no fix where another setting
    would do what was meant.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, max_num_seqs: 2, async_scheduling: true}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, max_num_seqs: 2}]

inactive-setting:
  severity: warning
  summary: A setting is read only in a mode that is off.
  details: >-
    `async_chunk` needs stages that stream to each other, `max_sessions` needs duplex sessions, pooling defaults need
    a pooling runner, `cache_config` needs a `cache_backend`, a diffusion stage's `gpu_memory_utilization` needs
    `diffusion_kv_mode: paged_scheduler`, and of several offload flags only the strongest counts. A generation
    stage's share reserves nothing either, and is reported where the other stages leave it less than it names. Nor
    does any share count beside `kv_cache_memory_bytes` or `num_gpu_blocks_override`.
  bad: |
    pipeline: voxcpm2
    async_chunk: true
  good: |
    pipeline: voxcpm2

late-env:
  severity: warning
  summary: A variable in a stage's `env` comes too late to matter.
  details: The server reads some before it launches the stage, and `devices` overwrites the visibility variable.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, env: {DIFFUSION_CACHE_BACKEND: cache_dit}}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_backend: cache_dit}]

unknown-stage:
  severity: warning
  fix: unsafe
  summary: An entry or a stage override is for a stage that the pipeline lacks.
  details: It is dropped whole. An id in quotes is not the number.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: "0", max_num_seqs: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

repeated-stage:
  severity: warning
  summary: Two entries have one `stage_id`.
  details: The last replaces the first. In a file with `base_config` they are merged, and only clashes are reported.
  bad: |
    pipeline: voxcpm2
    stages:
      - {stage_id: 0, max_num_seqs: 8}
      - {stage_id: 0, enforce_eager: true}
  good: |
    pipeline: voxcpm2
    stages:
      - {stage_id: 0, max_num_seqs: 8, enforce_eager: true}

unlisted-stage:
  severity: warning
  summary: A platform section changes a stage that `stages` does not list.
  details: The entry is dropped.
  bad: |
    pipeline: voxcpm2
    platforms:
      cuda:
        stages: [{stage_id: 0, max_num_seqs: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0}]
    platforms:
      cuda:
        stages: [{stage_id: 0, max_num_seqs: 8}]

missing-stage:
  severity: warning
  summary: "`stages` leaves out a stage of the pipeline."
  details: That does not turn it off. It starts with the engine's defaults, on the first GPU.
  bad: |
    pipeline: qwen3_omni_moe
    stages: [{stage_id: 0, devices: "1"}]
  good: |
    pipeline: qwen3_omni_moe_thinker_only
    stages: [{stage_id: 0, devices: "1"}]

unknown-platform:
  severity: warning
  fix: unsafe
  summary: A section under `platforms` has a name that no platform has.
  details: Names are in lower case.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0}]
    platforms:
      gpu:
        stages: [{stage_id: 0, max_num_seqs: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0}]
    platforms:
      cuda:
        stages: [{stage_id: 0, max_num_seqs: 8}]

redundant-setting:
  severity: note
  fix: safe
  summary: A setting has no effect, but reads the same as what runs.
  details: It misleads nobody until it is edited.
  bad: |
    pipeline: voxcpm2
    async_chunk: false
  good: |
    pipeline: voxcpm2

lost-defaults:
  severity: note
  summary: A file without `base_config` goes without the bundled file's values.
  details: >-
    `--deploy-config` replaces the bundled file; it does not extend it. `omni-config init` writes those values out.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]
  good: |
    $ omni-config check --pipeline voxcpm2 -- --max-num-seqs 8
