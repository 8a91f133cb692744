family: {title: Keys and values, position: 20}

unknown-key:
  severity: error
  judges_a_name: true
  fix: unsafe
  summary: A stage, or a nested config such as `parallel_config`, has no such key.
  details: This includes many options of plain vLLM, because vLLM-Omni passes on only those that it lists itself.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seq: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

renamed-key:
  severity: error
  fix: unsafe
  summary: A stage key has the name that it had in an earlier release of the engine.
  details: The engine refuses the old name.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_batch_size: 8}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

misplaced-key:
  severity: error
  summary: The key exists, but this stage refuses it.
  details: >-
    It belongs on the other kind of stage (LLM or diffusion), under `default_sampling_params`, at the top level of the
    file or on the command line.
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
  details: >-
    The cause is often how YAML reads a value: `devices: 0` is a number where the engine needs text, and `off` is the
    boolean false.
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
    The engine does not check these names when it reads the file, so the start fails later. It looks a cache backend up
    only after the weights have loaded. If a plugin of yours adds the name, ignore the finding. A misspelt
    `session_mode` is reported here too, as a warning where the engine accepts it.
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
  details: >-
    YAML and most flags read `None` as ordinary text, and not as an empty value. The finding is a warning where the
    engine accepts any text.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_backend: None}]
  good: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, cache_backend: none}]

reinterpreted-value:
  severity: warning
  fix: unsafe
  summary: The engine reads a value differently from how it looks.
  details: >-
    In `env`, `true` becomes `True`, `1.10` becomes `1.1`, and `$HOME` is not expanded. A `num_replicas` with a fraction
    is rounded down. `devices: cpu` means every device. A diffusion stage runs an unknown `dtype` as bfloat16. In
    0.30.0, `async_chunk: "false"` in quotes turns streaming on.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {TOKENIZERS_PARALLELISM: false}}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, env: {TOKENIZERS_PARALLELISM: "false"}}]

conflicting-settings:
  severity: error
  summary: Two settings of a stage exclude each other, and the engine refuses them.
  details: Usually the same setting is given twice, under its old name and under its new one.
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
  details: >-
    LLM stages and diffusion stages have different sampling parameters. Neither takes the names that only the
    transformers library uses, such as `max_new_tokens`.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {max_new_tokens: 256}}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {max_tokens: 256}}]

invalid-sampling-value:
  severity: error
  summary: A sampling default is out of range, or contradicts another.
  details: >-
    The engine converts a stage's other settings to the type that it needs, but not its sampling defaults. So it also
    refuses a number in quotes here.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {top_p: 0}}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, default_sampling_params: {top_p: 0.9}}]
