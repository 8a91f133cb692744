family: {title: What the model allows, position: 75}

indivisible-heads:
  severity: error
  summary: A parallel degree does not divide the model's attention heads.
  details: >-
    Each stage is checked against its own part of the model's config, so a size that suits one stage, such as
    Qwen3-Omni's thinker, may not suit another, such as its talker. `ulysses_degree` must divide the heads that tensor
    parallelism leaves on each GPU, unless `ulysses_mode` is `advanced_uaa`.
  bad: |
    $ omni-config check --model Tongyi-MAI/Z-Image-Turbo -- --ulysses-degree 4
  good: |
    $ omni-config check --model Tongyi-MAI/Z-Image-Turbo -- --ulysses-degree 2

length-past-model:
  severity: warning
  summary: "`max_model_len` is longer than the model is made for."
  details: >-
    Plain vLLM would refuse this, but vLLM-Omni turns that check off. The server starts, and requests that are longer
    than the model's limit then go wrong.
  bad: |
    $ omni-config check --model openbmb/VoxCPM2 -- --max-model-len 65536
  good: |
    $ omni-config check --model openbmb/VoxCPM2 -- --max-model-len 32768

kv-cache-too-small:
  severity: error
  summary: A KV cache of fixed size cannot hold one request of `max_model_len` tokens.
  details: The engine finds out after it has loaded the weights.
  bad: |
    $ omni-config check --model openbmb/VoxCPM2 -- --kv-cache-memory-bytes 100000000
  good: |
    $ omni-config check --model openbmb/VoxCPM2 -- --kv-cache-memory-bytes 1000000000

text-encoder-group:
  severity: error
  summary: "`text_encoder_tp_size` is more than the stage's GPUs, or does not divide the encoder's heads."
  details: >-
    The engine divides the text encoder over the first GPUs that the stage already has. The setting does not give the
    stage any more.
  bad: |
    $ omni-config check --model MiniMaxAI/MiniMax-H3 -- --tensor-parallel-size 2 --text-encoder-tp-size 4
  good: |
    $ omni-config check --model MiniMaxAI/MiniMax-H3 -- --tensor-parallel-size 2 --text-encoder-tp-size 2

unloadable-checkpoint:
  severity: error
  summary: The model's folder has no weights, lacks a shard, or holds a damaged file or a git-LFS pointer.
  details: >-
    The rule looks only at the files that a stage would load, and if there is an index of shards, that decides which
    those are. It reads headers and sizes, so it does not see damage within the weights. It skips hub ids,
    `load_format: dummy` and deployments on several hosts. If your repository holds only a model's configs, and the
    weights arrive later, ignore this rule.
  bad: |
    # model/config.json
    {"model_type": "voxtral_tts"}
    $ omni-config check --model model
  good: |
    # model/config.json
    {"model_type": "voxtral_tts"}
    $ omni-config check --model model -- --load-format dummy

untrusted-code:
  severity: error
  summary: The model's config needs the checkpoint's own code, and a stage does not trust it.
  details: >-
    The engine's bundled deploy files set `trust_remote_code` where it is needed. A file of your own replaces the
    bundled one, so it has to set that too.
  bad: |
    pipeline: voxcpm2
    # model/config.json
    {"model_type": "my_own", "auto_map": {"AutoConfig": "configuration.MyConfig"}}
    $ omni-config check deploy.yaml --model model -- --load-format dummy
  good: |
    pipeline: voxcpm2
    trust_remote_code: true
    # model/config.json
    {"model_type": "my_own", "auto_map": {"AutoConfig": "configuration.MyConfig"}}
    $ omni-config check deploy.yaml --model model -- --load-format dummy

missing-model-class:
  severity: error
  judges_a_name: true
  summary: The release has no class for this diffusion model.
  details: >-
    The finding names the releases that have the class. If no release has it, a plugin of yours may register it, so
    `omni-launch` only warns.
  bad: |
    # model/model_index.json
    {"_class_name": "QwenImage21Pipeline", "_diffusers_version": "0.36.0"}
    $ omni-config check --model model
  good: |
    # model/model_index.json
    {"_class_name": "QwenImage21Pipeline", "_diffusers_version": "0.36.0"}
    $ omni-config check --model model --target 0.32.0rc1

unsupported-by-model:
  severity: error
  summary: A setting needs a feature that the model's class lacks, so the stage fails.
  details: >-
    These features are the cache backends, HSDP, step execution, pipeline parallelism, a `max_num_seqs` above 1 without
    step execution, and the offload of components named in `diffusion_offload_config`. The rule knows only whether a
    class has a feature, and not whether that feature works.
  bad: |
    $ omni-config check --model Wan-AI/Wan2.2-TI2V-5B-Diffusers -- --cache-backend tea_cache
  good: |
    $ omni-config check --model Wan-AI/Wan2.2-TI2V-5B-Diffusers -- --cache-backend cache_dit

ignored-by-model:
  severity: warning
  summary: A setting needs a feature that the model's class lacks, and the stage runs without it.
  details: >-
    These are sequence, tensor and VAE patch parallelism, `text_encoder_tp_size`, the offload flags, and any cache on a
    few classes.
  bad: |
    $ omni-config check --model black-forest-labs/FLUX.1-dev -- --ulysses-degree 2
  good: |
    $ omni-config check --model black-forest-labs/FLUX.1-dev -- --tensor-parallel-size 2

tight-fit:
  severity: warning
  summary: By the estimate, too little memory is left for activations.
  details: >-
    The finding is only a note if the memory that is left was enough for some deployments that others have measured, or
    if our estimate of the weights may be too high. See [fit.md](fit.md).
  bad: |
    $ omni-config check --model Wan-AI/Wan2.2-TI2V-5B-Diffusers --gpus 1xL4
  good: |
    $ omni-config check --model Wan-AI/Wan2.2-TI2V-5B-Diffusers --gpus 1xL40S

unknown-memory:
  severity: note
  summary: The size of a stage's weights is unknown, so it was not compared with `--gpus`.
  details: >-
    The headers of its weight files cannot be read, or the stage has settings that change the size in a way that
    omni-config cannot work out. See [fit.md](fit.md).
  bad: |
    # model/config.json
    {"model_type": "voxcpm2"}
    $ omni-config check --model model --gpus 1x24 -- --load-format dummy
  good: |
    $ omni-config check --model Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice --gpus 1x24
