# Models that the release does not know, and files that do not load. docs/diagnose.md describes the format.

needs-remote-code:
  rule: untrusted-code
  says:
    contains custom code which must be executed: transformers/dynamic_module_utils.py
    "Failed to load the model config. If the model is a custom model": vllm
    "Failed to load the tokenizer. If the tokenizer is a custom tokenizer": vllm
  example: "ValueError: The repository openbmb/MiniCPM-o-4_5 contains custom code which must be executed to correctly load the model."
  message: "{model} brings code of its own, which the stage may not run"
  help: "if you trust the model, pass `--trust-remote-code` or set `trust_remote_code: true` in the deploy file"

model-not-known:
  rule: unknown-model
  says:
    did not resolve to a registered Omni pipeline: vllm_omni >=0.30
    Unrecognized model in: transformers/models/auto/configuration_auto.py
    config.json found but missing 'model_type': vllm_omni >=0.16,<0.28
    Could not determine model_type for: vllm_omni >=0.16,<0.30
    but Transformers does not recognize this architecture: transformers/models/auto/configuration_auto.py
    are not supported for now. Supported architectures: vllm
  example: "ValueError: Unrecognized model in /models/VoxCPM2. Should have a `model_type` key in its config.json"
  report: https://github.com/OpenBMB/VoxCPM/issues/295
  message: this release does not know what kind of model {model} is
  help: >-
    upgrade if a newer release supports the model (`omni-config pipelines` lists them), and check that the folder has
    the model's own config.json or model_index.json
  advice: newer_model

diffusion-class-not-known:
  rule: missing-model-class
  says: {"Model class {name:w} not found in diffusion model registry": vllm_omni}
  example: "ValueError: Model class AnimaPipeline not found in diffusion model registry."
  message: this release has no diffusion class {name}
  help: >-
    upgrade if a newer release supports it, name another class with `--model-class-name`, or try
    `--diffusion-load-format diffusers`
  advice: newer_model

no-config:
  rule: unloadable-checkpoint
  says:
    Could not find config.json or: vllm_omni >=0.16
    Diffusers pipeline index not found: vllm_omni >=0.28
    Could not detect config format for no config file found: vllm
  example: "ValueError: Could not find config.json or a Diffusers pipeline index for /models/wan"
  message: it found neither config.json nor model_index.json for {model}
  help: >-
    name the folder that holds one of them, check that the volume is mounted, and for a diffusion model take its
    Diffusers layout
  is_vague: true

no-weights:
  rule: unloadable-checkpoint
  says:
    Cannot find any model weights with: vllm
    "no file named {} found in directory": diffusers/utils/hub_utils.py
  example: "RuntimeError: Cannot find any model weights with `/models/tts`"
  message: the folder of {model} has no weight files, or those of one component are missing
  help: &download-again >-
    download the model again with `hf download`; after a `git clone`, run `git lfs pull`

missing-shard:
  rule: unloadable-checkpoint
  says:
    "Weight files referenced in index but missing: {files}": vllm_omni >=0.30
    "does not appear to have {files}": transformers/utils/hub.py
    "No such file or directory: {files}.safetensors": libc
  example: "FileNotFoundError: Weight files referenced in index but missing: ['model-00002-of-00004.safetensors']"
  report: https://github.com/vllm-project/vllm-omni/issues/3432
  message: "the download of {model} is incomplete, and a file is missing: {text}"
  help: *download-again
  advice: weight_files
  may_pass: true

missing-subfolder:
  rule: unloadable-checkpoint
  says: {subfolder; the stage cannot be initialized from it: vllm_omni >=0.28}
  example: "RuntimeError: [stage_init] Model directory /m has no 'ar' subfolder; the stage cannot be initialized from it."
  message: "the download of {model} is incomplete: {text}"
  help: *download-again

missing-file:
  rule: unreadable-file
  says: {"No such file or directory: {path}": libc}
  example: "FileNotFoundError: [Errno 2] No such file or directory: '/models/tts/speech_tokenizer/config.json'"
  message: the file {path} is missing
  help: if it is one of the model's, the download is incomplete; in a container, check that its volume is mounted
  is_vague: true
  may_pass: true

lfs-pointer:
  rule: unloadable-checkpoint
  says:
    header too large: safetensors
    HeaderTooLarge: safetensors, before 0.6
    "invalid load key, 'v'": CPython
    without having git-lfs installed: diffusers/models/model_loading_utils.py
  example: "safetensors._safetensors_rust.SafetensorError: Error while deserializing header: header too large"
  message: a weight file of {model} holds text and no weights, as a git-LFS pointer does
  help: run `git lfs pull` in the model's folder, or download it again with `hf download`

truncated-file:
  rule: unloadable-checkpoint
  says:
    Error while deserializing header: safetensors
    PytorchStreamReader failed: torch/lib/libtorch_cpu.so
    "Consistency check failed: file should be of size": huggingface_hub
    is not a valid JSON file: transformers/configuration_utils.py
  example: "safetensors._safetensors_rust.SafetensorError: Error while deserializing header: incomplete metadata, file not fully covered"
  message: a file of {model} is truncated or corrupt, as after an incomplete download or copy
  help: download it again with `hf download --force-download`; `omni-config check --model DIR` names the file

weights-do-not-match:
  rule: unloadable-checkpoint
  says:
    weights were not initialized from checkpoint: vllm
    There is no module or parameter named: vllm
    Attempted to load weight (: vllm
    "Error(s) in loading state_dict for": torch/nn/modules/module.py
  example: "ValueError: Following weights were not initialized from checkpoint: {'transformer.proj_out.weight'}"
  message: the tensors of {model} are not those that the engine's class expects
  help: >-
    check that no shard is missing, and that this release supports the checkpoint's variant and quantization; a newer
    release may

no-tokenizer:
  rule: unloadable-checkpoint
  says:
    Can't load tokenizer for: transformers/tokenization_utils_base.py
    Couldn't instantiate the backend tokenizer: transformers
    Can't load feature extractor for: transformers/feature_extraction_utils.py
    Can't load image processor for: transformers/image_processing_base.py
    "Tokenizer directory {} holds none of": vllm_omni >=0.28
  example: "OSError: Can't load tokenizer for '/models/tts'."
  message: the tokenizer or processor files of {model} are missing
  help: download the whole model again, or copy those files from the model that it was trained from
  is_vague: true

quantization-differs:
  rule: unsupported-by-model
  says: {"Quantization method specified in the model config ({stored:w}) does not match the quantization method specified in the `quantization` argument ({given:w})": vllm}
  example: >-
    ValueError: Quantization method specified in the model config (compressed-tensors) does not match the quantization
    method specified in the `quantization` argument (awq).
  message: "`quantization` is {given}, and the checkpoint is stored as {stored}"
  help: remove `--quantization`; the engine reads it from the checkpoint

checkpoint-is-not-quantized:
  rule: unsupported-by-model
  says: {"Cannot find the config file for {method:w}": vllm}
  example: "ValueError: Cannot find the config file for awq"
  message: "`quantization` is {method}, which needs a checkpoint that is stored so"
  help: remove `--quantization`, or serve a checkpoint quantized with {method}

no-chat-template:
  rule: unsupported-by-model
  says: {default chat template is no longer allowed: vllm}
  example: "ChatTemplateResolutionError: As of transformers v4.44, default chat template is no longer allowed"
  message: "{model} has no chat template"
  help: use the model's own route, such as /v1/audio/speech, or pass `--chat-template`
  is_request_error: true
