family: {title: Keys and values, position: 20}

unknown-key:
  severity: error
  judges_a_name: true
  fix: unsafe
  summary: A stage, or a mapping that the engine builds an object from, has no such key.
  details: Many of vLLM's own options are among them, because vLLM-Omni passes on only those that it lists.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seq: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

renamed-key:
  severity: error
  fix: unsafe
  summary: A stage key has the name that an earlier release gave it.
  details: The engine refuses the old name.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_batch_size: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

misplaced-key:
  severity: error
  summary: A real key stands on a stage that refuses it.
  details: It belongs to the other kind of stage, to the sampling defaults, to the top level or on the command line.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, temperature: 0.5}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {temperature: 0.5}}]

invalid-value:
  severity: error
  fix: unsafe
  summary: A value has the wrong type, or is out of range.
  details: "YAML is a frequent cause: `devices: 0` is a number, and `off` is false."
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: 0}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0"}]

unknown-choice:
  severity: error
  fix: unsafe
  summary: A data type, quantization method, attention, MoE or cache backend is unknown.
  details: >-
    The resolver lets these through, and a cache backend is looked up only after the weights have loaded. If a plugin
    of yours adds the name, ignore the finding. A misspelt `session_mode` is a warning where the engine accepts it.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_backend: cachedit}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_backend: cache_dit}]

none-as-text:
  severity: error
  fix: unsafe
  summary: "`None` is written where only `none` or `null` works."
  details: To YAML and to most flags `None` is four letters. Where the engine takes any text, this is a warning.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_backend: None}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_backend: none}]

reinterpreted-value:
  severity: warning
  fix: unsafe
  summary: The engine reads a value as something else than it says.
  details: >-
    In `env`, `true` becomes `True`, `1.10` becomes `1.1` and `$HOME` stays as it is. A fraction of a replica is cut
    off. `devices: cpu` means every device. A diffusion stage runs an unknown `dtype` as bfloat16. In 0.30.0,
    `async_chunk: "false"` is on.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {TOKENIZERS_PARALLELISM: false}}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {TOKENIZERS_PARALLELISM: "false"}}]

conflicting-settings:
  severity: error
  summary: Two settings of a stage exclude each other, and the resolver refuses them.
  details: Mostly one setting is given under its old name and its new one.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, quantization: fp8, quantization_config: fp8}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, quantization_config: fp8}]

unknown-sampling-key:
  severity: error
  judges_a_name: true
  fix: unsafe
  summary: "`default_sampling_params` has a key that this kind of stage does not know."
  details: LLM and diffusion stages have different sampling parameters, and neither has those of transformers.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {max_new_tokens: 256}}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {max_tokens: 256}}]

invalid-sampling-value:
  severity: error
  summary: A sampling default is out of range, or contradicts another.
  details: Unlike stage keys, these are not converted, so a number in quotes is refused too.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {top_p: 0}}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {top_p: 0.9}}]
