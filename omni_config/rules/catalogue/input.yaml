family: {title: Reading the input, position: 10}

unreadable-file:
  severity: error
  in_any_release: true
  summary: A file cannot be opened, or is not UTF-8 text.
  details: A byte order mark and CRLF line ends are fine. UTF-16 is not, because the engine refuses it.
  bad: |
    $ omni-config check --pipeline voxcpm2 -- --strategy-config absent.yaml
  good: |
    $ omni-config check --pipeline voxcpm2

invalid-yaml:
  severity: error
  in_any_release: true
  summary: The file is not YAML that the engine can load.
  details: That includes indentation with tabs, a second document and tags that would build an object.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

duplicate-key:
  severity: error
  summary: A key is written twice in one mapping.
  details: Many YAML loaders keep the last value, but the engine's loader refuses the file.
  bad: |
    pipeline: voxcpm2
    dtype: float16
    dtype: bfloat16
  good: |
    pipeline: voxcpm2
    dtype: bfloat16

invalid-structure:
  severity: error
  summary: A list, mapping or single value stands where another is needed.
  details: A file is a mapping, `stages` is a list, and each of its entries has a `stage_id`.
  bad: |
    pipeline: voxcpm2
    stages:
      stage_id: 0
  good: |
    pipeline: voxcpm2
    stages:
      - stage_id: 0

empty-file:
  severity: warning
  summary: The deploy file has no settings.
  details: The engine accepts it, and uses it in place of the bundled deploy file, so all the bundled values are lost.
  bad: |
    # to do
  good: |
    pipeline: voxcpm2

unresolved-interpolation:
  severity: error
  summary: A `${...}` cannot be resolved.
  details: >-
    `${NAME}` refers to a key of the same file. It sees neither the keys of the file's base nor shell variables. To read
    an environment variable, write `${oc.env:NAME,default}`.
  bad: |
    pipeline: voxcpm2
    custom_voice_dir: ${VOICES}
  good: |
    pipeline: voxcpm2
    custom_voice_dir: ${oc.env:VOICES,/srv/voices}

missing-base:
  severity: error
  in_any_release: true
  summary: The `base_config` file does not exist.
  details: The path is relative to the file that names it. The engine does not look among its bundled files.
  bad: |
    base_config: voxcpm2.yaml
  good: |
    # base.yaml
    pipeline: voxcpm2
    # deploy.yaml
    base_config: base.yaml

cyclic-base:
  severity: error
  in_any_release: true
  summary: A chain of `base_config` files comes back to one of them.
  details: The engine would recurse until Python stops it.
  bad: |
    # base.yaml
    base_config: deploy.yaml
    # deploy.yaml
    base_config: base.yaml
  good: |
    # base.yaml
    pipeline: voxcpm2
    # deploy.yaml
    base_config: base.yaml

limit-exceeded:
  severity: error
  in_any_release: true
  summary: The input is so large that it is probably a mistake.
  details: >-
    The limits are 2 MiB a file, 64 levels of nesting, 100,000 nodes after alias expansion, 32 files in a
    `base_config` chain and 4,096 replicas. The engine's own loader stops at 10,000 nodes unless told otherwise.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 100000}]
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, num_replicas: 2, devices: "0,1"}]

legacy-stage-args:
  severity: error
  summary: The file has the `stage_args` list of earlier releases.
  details: "`omni-config migrate` rewrites it."
  bad: |
    stage_args:
      - stage_id: 0
        engine_args: {model_stage: latent_generator, max_num_seqs: 8}
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

unknown-pipeline:
  severity: error
  judges_a_name: true
  fix: unsafe
  summary: The release has no pipeline of that name, or the model does not suit that pipeline.
  details: >-
    The name must be a key of the engine's registry of pipelines, which is not always the checkpoint's `model_type`.
    `omni-config pipelines` lists the keys.
  bad: |
    pipeline: voxcmp2
  good: |
    pipeline: voxcpm2

unknown-model:
  severity: error
  judges_a_name: true
  summary: The model matches no pipeline and is no diffusion model.
  details: Name a pipeline in a deploy file, or add an entry with `--pipelines DIR`.
  bad: |
    # model/config.json
    {"model_type": "bert", "architectures": ["BertModel"]}
    $ omni-config check --model ./model
  good: |
    # model/config.json
    {"model_type": "voxcpm2"}
    $ omni-config check --model ./model -- --load-format dummy

guessed-pipeline:
  severity: note
  summary: The pipeline was taken from the name of a file, or of a model that cannot be read.
  details: >-
    The engine does not guess, but reads the model's config, so it may choose another pipeline. Say which you mean with
    `pipeline:` or `--model`. The finding is a warning if the hub does not know the model, or needs a token for it.
  bad: |
    # voxcpm2_prod.yaml
    stages: [{stage_id: 0, max_num_seqs: 8}]
    $ omni-config check voxcpm2_prod.yaml
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]

undetermined-pipeline:
  severity: note
  summary: Nothing says which pipeline the file is for.
  details: >-
    Only the rules that need no pipeline have run, and the finding says which have not. It is a warning in three cases:
    under `omni-launch`, if the hub does not know the model or needs a token for it, and if the file is named after a
    pipeline that the engine has since removed.
  bad: |
    stages: [{stage_id: 0, max_num_seqs: 8}]
  good: |
    stages: [{stage_id: 0, max_num_seqs: 8}]
    $ omni-config check deploy.yaml --pipeline voxcpm2

invalid-pipeline-entry:
  severity: error
  summary: An entry under `--pipelines DIR` is not a valid pipeline.
  details: Its fields are checked against those of the release that is to run it.
  bad: |
    # own/echo.yaml
    model_type: echo
    stages: [{stage_id: 0, model_stage: echo}]
    $ omni-config check --pipelines own --pipeline echo
  good: |
    # own/echo.yaml
    model_type: echo
    stages: [{stage_id: 0, model_stage: echo, final_output: true}]
    $ omni-config check --pipelines own --pipeline echo

unknown-release:
  severity: error
  summary: There is no data for the release named with `--target`.
  details: "`omni-config sync` extracts it from an installed engine. This is bad usage, so the exit code is 2."
  bad: |
    $ omni-config check --pipeline voxcpm2 --target 0.1.0
  good: |
    $ omni-config check --pipeline voxcpm2 --target 0.30.0

nearest-release:
  severity: note
  summary: omni-config has no data for the installed release, so it uses the known releases before and after it.
  details: In the examples vllm-omni 0.30.1 is installed. `omni-config sync` extracts the data of the installed one.
  bad: |
    $ omni-config check --pipeline voxcpm2
  good: |
    $ omni-config check --pipeline voxcpm2 --target 0.30.0

names-only:
  severity: note
  summary: Only names were checked, because the release is older than 0.24.0 or its stages come from `stage_args`.
  details: >-
    Flags and their values, keys, pipelines and models are compared with those that the release has. Values in files,
    which setting wins, devices, connectors and memory are not checked.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]
    $ omni-config check deploy.yaml --target 0.22.0
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, max_num_seqs: 8}]
    $ omni-config check deploy.yaml --target 0.24.0

invalid-settings:
  severity: error
  summary: "`[tool.omni-config]` in pyproject.toml has a mistake."
  details: This is bad usage, so the exit code is 2.
  bad: |
    # pyproject.toml
    [tool.omni-config]
    platforms = "rocm"
    $ omni-config check --pipeline voxcpm2
  good: |
    # pyproject.toml
    [tool.omni-config]
    platform = "rocm"
    $ omni-config check --pipeline voxcpm2

unused-ignore:
  severity: warning
  summary: An ignore comment hides nothing, or names no rule.
  details: Left in place, it would hide the next real mistake on that line.
  bad: |
    pipeline: voxcpm2
    dtype: float16  # omni-config: ignore[unread-key]
  good: |
    pipeline: voxcpm2
    owner: speech-team  # omni-config: ignore[unread-key]
