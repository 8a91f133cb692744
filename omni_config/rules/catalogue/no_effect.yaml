family: {title: Settings without effect, position: 40}

fixed-by-pipeline:
  severity: warning
  fix: safe
  summary: The pipeline decides this setting, whatever the file says.
  details: >-
    The rule also reports a line that only repeats the pipeline's value, because it invites an edit that would do
    nothing. `stop_token_ids` is the exception: the pipeline adds its ids to yours, so you may list further ones.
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
    A base file beats the file that inherits from it if the base uses a stronger spelling, such as `engine_args`, or a
    platform section. A file beats a flag if it uses `parallel_config` or `quantization_config`. The expected cases are
    not reported, in which a file beats its base or a flag beats a file. [precedence.md](precedence.md) has the whole
    order.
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
  summary: A file repeats part of a mapping from its base, and so loses the rest of it.
  details: >-
    The engine merges only sampling and pooling defaults, `engine_args`, `engine_extras` and `connectors` with the
    base's. Any other mapping replaces the base's whole. The finding is only a note if every lost value equals the
    default.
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
    The engine silently ignores unknown keys at the top level, in a platform section, under `runtime`, beside a
    connector's `name`, in an entry of `edges`, in `cache_config` and in a strategy file. A key that exists only to hold
    YAML anchors is not reported. `--fix` removes the key, unless it looks like a misspelling of a real one.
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
    Only a few of a stage's keys work at the top level of the file. In a platform section, the engine reads little other
    than `stages`. There it never reads connectors, and if an entry has `engine_args`, it ignores the keys beside that.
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
    Diffusion stages drop most of vLLM's keys, `--stage-overrides` cannot set sampling defaults, and 0.30.0 ignores the
    whole deploy file for a diffusion model that has no registry entry. `--fix` leaves the line alone if another setting
    would do what you meant, so that you can change it to that one.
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
    `async_chunk` needs stages that stream to each other, `max_sessions` needs duplex sessions, pooling defaults need a
    pooling runner, and `cache_config` needs a `cache_backend`. Of several offload flags, only the strongest counts.
    `gpu_memory_utilization` does nothing beside `kv_cache_memory_bytes` or `num_gpu_blocks_override`, nor on a
    diffusion stage without `diffusion_kv_mode: paged_scheduler`. It reserves nothing on a generation stage either, but
    there it is reported only if the other stages leave less memory than it asks for.
  bad: |
    pipeline: voxcpm2
    async_chunk: true
  good: |
    pipeline: voxcpm2

late-env:
  severity: warning
  summary: A variable in a stage's `env` comes too late to matter.
  details: >-
    The server reads some variables before it starts the stage and applies its `env`. The stage's `devices` also
    overwrites the variable that selects GPUs, such as `CUDA_VISIBLE_DEVICES`.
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
  details: >-
    The engine drops the whole entry. This also happens if the id is in quotes, because the text `"0"` does not match
    the number 0.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: "0", max_num_seqs: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

repeated-stage:
  severity: warning
  summary: Two entries have one `stage_id`.
  details: >-
    The last entry replaces the first. In a file with `base_config`, the engine merges the two instead, so the rule
    reports only the keys that both set.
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
  details: The engine ignores the section's entry for that stage.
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
  details: Leaving a stage out does not turn it off. It starts with the engine's defaults, on the first GPU.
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
  details: The engine never applies such a section. The names of platforms are in lower case.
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
  summary: A setting has no effect, but has the value that runs anyway.
  details: It does no harm now, but whoever changes it will find that nothing happens.
  bad: |
    pipeline: voxcpm2
    async_chunk: false
  good: |
    pipeline: voxcpm2

lost-defaults:
  severity: note
  summary: A deploy file without `base_config` lacks values that the engine's bundled file has.
  details: >-
    `--deploy-config` replaces the bundled file; it does not extend it. `omni-config init` writes those values out.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]
  good: |
    $ omni-config check --pipeline voxcpm2 -- --max-num-seqs 8
