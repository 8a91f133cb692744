# Flags and deploy files that the engine refuses. docs/diagnose.md describes the format.

unknown-flag:
  rule: unknown-flag
  says: {"unrecognized arguments: {flag:w}": python/argparse.py}
  example: "vllm: error: unrecognized arguments: --max-num-seq5 2"
  message: this release's `vllm serve` has no `{flag}`
  help: correct or remove it; vLLM-Omni's own flags also need `--omni`
  advice: flag

invalid-flag-value:
  rule: invalid-flag-value
  says: {": error: argument {flag:w}: {problem}": argparse}
  example: "vllm serve: error: argument --port: invalid int value: 'abc'"
  message: "it refused `{flag}`: {problem}"
  help: correct the value; JSON must be quoted so that the shell passes it as one word

overrides-are-not-json:
  rule: invalid-flag-value
  says:
    --stage-overrides is not valid JSON: vllm_omni
    --stage-overrides must be a JSON object: vllm_omni >=0.30
  example: "ValueError: --stage-overrides is not valid JSON: Expecting property name enclosed in double quotes"
  message: "{text}"
  help: |-
    put the JSON in single quotes, as in `--stage-overrides '{{"0": {{"max_num_seqs": 8}}}}'`

flags-do-not-go-together:
  rule: conflicting-flags
  says:
    --stage-id requires both: vllm_omni
    in headless mode: vllm_omni
    --api-server-count: vllm_omni >=0.30
    --omni-dp-size-local: vllm_omni
    are not supported under --omni: vllm_omni
    requires an explicit model: vllm_omni >=0.30
  example: "ValueError: --stage-id requires both --omni-master-address and --omni-master-port to be set"
  message: "it refused the command line: {text}"
  help: "`omni-config check -- FLAGS` finds this without a start"
  only_at_start: true

kubernetes-service-variable:
  rule: refused-setting
  says: {"VLLM_PORT '{}' appears to be a URI": vllm}
  example: "ValueError: VLLM_PORT 'tcp://10.0.0.7:8000' appears to be a URI."
  message: "`VLLM_PORT` holds a URL, which Kubernetes puts there for a Service that is named vllm"
  help: "rename the Service, or set `enableServiceLinks: false` on the pod"

deploy-file-missing:
  rule: unreadable-file
  says:
    "Deploy config not found: {path}": vllm_omni >=0.26
    "--stage-configs-path {path} does not exist": vllm_omni >=0.22,<0.28
    "No such file or directory: {path}.yaml": libc
  example: "FileNotFoundError: Deploy config not found: /conf/deploy.yaml"
  message: "a deploy file does not exist where the server runs: {text}"
  help: correct the path in `--deploy-config` or `base_config`; in a container, mount the file there

deploy-file-is-not-yaml:
  rule: invalid-yaml
  raises: [ParserError, ScannerError, ComposerError, ConstructorError]
  example: "yaml.parser.ParserError: while parsing a block collection"
  message: "the deploy file is not valid YAML: {whole_text}"
  help: "`omni-config check FILE` points at the place"

legacy-file:
  rule: legacy-stage-args
  says:
    uses the removed `stage_args` schema: vllm_omni >=0.28
    is no longer supported; use `deploy_config` instead: vllm_omni >=0.28
  example: "ValueError: Deploy config tts.yaml uses the removed `stage_args` schema; define topology in PipelineConfig"
  message: the file has the `stage_args` list of earlier releases, which this one no longer reads
  help: convert it to `stages` with `omni-config migrate FILE`, and pass the result with `--deploy-config`

pipeline-not-registered:
  rule: unknown-pipeline
  says:
    "Pipeline {name:w} from deploy config is not registered": vllm_omni >=0.28
    "Pipeline {name:w} not in registry": vllm_omni >=0.20,<0.24
  example: "KeyError: \"Pipeline 'qwen3_omni' from deploy config is not registered to OMNI_PIPELINES.\""
  message: this release has no pipeline {name}
  help: correct `pipeline` in the deploy file; `omni-config pipelines` lists the names

unknown-setting:
  rule: unknown-key
  says:
    "with no structured config owner: {names}": vllm_omni >=0.28
    "with no EngineArgs projection: {names}": vllm_omni >=0.30
    "Unknown diffusion config field(s){}: {names}": vllm_omni >=0.30
    "Args.__init__() got an unexpected keyword argument {names}": CPython
  example: "ValueError: Stage 0 has explicit engine argument(s) with no structured config owner: max_batch_size"
  message: it takes no setting {names}
  help: >-
    remove or rename it, in the deploy file or among the flags, since a flag reaches every stage; `omni-config check`
    names the replacement
  advice: renamed

unknown-sampling-key:
  rule: unknown-sampling-key
  says: {"Unexpected keyword argument {name:w}": msgspec}
  within: [SamplingParams, sampling_params]
  example: |
    File "/opt/venv/vllm_omni/engine/stage_init_utils.py", line 640, in extract_stage_metadata
      default_sampling_params = SamplingParams(**default_sp)
    TypeError: Unexpected keyword argument 'max_new_tokens'
  message: "`default_sampling_params` has {name}, which this stage does not know"
  help: remove or rename it

stage-not-in-pipeline:
  rule: unknown-stage
  says: {"No stage config found for stage_id={id:w}. Available stage ids: {ids}": vllm_omni}
  example: "ValueError: No stage config found for stage_id=3. Available stage ids: [0, 1, 2]"
  message: "`--stage-id` is {id}, and the pipeline's stages are {ids}"
  help: pass one of those in `--stage-id`

length-past-the-model:
  rule: length-past-model
  says: {"User-specified max_model_len ({length:d}) is greater than the derived max_model_len ({key:w}={limit:d}": vllm}
  example: >-
    Value error, User-specified max_model_len (65536) is greater than the derived max_model_len
    (max_position_embeddings=32768.0 or model_max_length=None in model's config.json).
  message: "`max_model_len` is {length}, and the model's {key} is {limit}"
  help: set this stage's `max_model_len` to at most {limit}; the flag `--max-model-len` reaches every stage, and `--stage-overrides` one

budget-below-the-length:
  rule: token-budget
  says: {"max_num_batched_tokens ({budget:d}) is smaller than max_model_len ({length:d})": vllm}
  example: "Value error, max_num_batched_tokens (2048) is smaller than max_model_len (32768)."
  message: without chunked prefill, `max_num_batched_tokens` ({budget}) must hold `max_model_len` ({length})
  help: raise this stage's `max_num_batched_tokens` to {length}, or lower its `max_model_len`

budget-below-the-batch:
  rule: token-budget
  says: {"max_num_batched_tokens ({budget:d}) must be greater than or equal to max_num_seqs ({count:d})": vllm}
  example: "Value error, max_num_batched_tokens (64) must be greater than or equal to max_num_seqs (256)."
  message: "`max_num_batched_tokens` ({budget}) is below `max_num_seqs` ({count})"
  help: raise this stage's `max_num_batched_tokens` to at least {count}, or lower its `max_num_seqs`

budget-below-one-item:
  rule: token-budget
  says: {"max_tokens_per_mm_item ({size:d}) is larger than max_num_batched_tokens": vllm}
  example: "ValueError: Chunked MM input disabled but max_tokens_per_mm_item (16384) is larger than max_num_batched_tokens (8192)."
  message: one image, video or audio clip takes up to {size} tokens, more than `max_num_batched_tokens`
  help: raise this stage's `max_num_batched_tokens` to {size}

no-async-chunk:
  rule: unsupported-async-chunk
  says: {has async_chunk=True in deploy but no stage declares: "vllm_omni >=0.20,<0.31"}
  example: "ValueError: Pipeline 'qwen2_5_omni' has async_chunk=True in deploy but no stage declares a dedicated processor"
  message: "`async_chunk` is on, and this pipeline's stages cannot stream to each other"
  help: "set `async_chunk: false`, or pass `--no-async-chunk`"

async-chunk-differs:
  rule: async-chunk-mismatch
  says: {has incompatible async_chunk settings on connector edge: vllm_omni >=0.30}
  example: "ValueError: Pipeline 'qwen3_tts' has incompatible async_chunk settings on connector edge 0 -> 1."
  message: one end of a streaming edge has `async_chunk` on, and the other has it off
  help: give both stages the same `async_chunk`

connector-not-defined:
  rule: broken-wiring
  says:
    Undefined connector reference: vllm_omni
    "Unknown connector: ": vllm_omni
  example: "ValueError: Undefined connector reference: shm"
  message: "{text}"
  help: define it under `connectors` in the deploy file, or correct the name

no-request-batching:
  rule: unsupported-by-model
  says: {"{name:w} does not support request-level batching": vllm_omni >=0.26}
  example: "ValueError: 'Flux2KleinPipeline' does not support request-level batching. Use max_num_seqs=1"
  report: https://github.com/vllm-project/vllm-omni/issues/6567
  message: "{name} serves one request at a time, and `max_num_seqs` is above 1"
  help: set `max_num_seqs` to 1, and add replicas to serve more at once

no-batched-forward:
  rule: unsupported-by-model
  says: {does not support request-batch forward: vllm_omni}
  example: "RuntimeError: Cosmos3OmniDiffusersPipeline does not support request-batch forward."
  report: https://github.com/vllm-project/vllm-omni/issues/5953
  message: several requests were batched for a pipeline that serves one at a time
  help: set `max_num_seqs` to 1, and send one request at a time

feature-not-supported:
  rule: unsupported-by-model
  says:
    "Unknown model type: {}. Available types": vllm_omni
    "Unsupported model_type: ": vllm_omni
    SeaCache does not support pipeline type: vllm_omni >=0.30
    step_cache backend does not support: vllm_omni
    Failed to enable Cache-DiT for pipeline: vllm_omni >=0.28
  example: "ValueError: Unknown model type: 'WanTransformer3DModel'. Available types: ['QwenImageTransformer2DModel']"
  message: "the model does not support this cache backend: {text}"
  help: remove `--cache-backend`, or choose another, such as `cache_dit` for `tea_cache`

unknown-choice:
  rule: unknown-choice
  says:
    "Unknown quantization method: ": vllm
    "Unsupported cache backend: ": vllm_omni
    "Unknown dtype: ": vllm
    "Unknown load_format: ": vllm
  example: "ValueError: Unknown quantization method: int4. Must be one of ['awq', 'fp8']."
  message: "{text}"
  help: choose one that this release has; `omni-config check` lists them

dtype-not-supported:
  rule: unsupported-by-model
  says:
    does not support float16. Reason: vllm
    is not supported for quantization method: vllm
  example: "ValueError: torch.bfloat16 is not supported for quantization method awq. Supported dtypes: [torch.float16]"
  message: "{text}"
  help: set this stage's `dtype` to one that is supported

invalid-value:
  rule: invalid-value
  says: {"validation error{}for {kind:name}Config": pydantic_core}
  example: "pydantic_core._pydantic_core.ValidationError: 1 validation error for CacheConfig"
  message: "it refused a setting: {whole_text}"
  help: correct that value; `omni-config check` points at its line
  only_at_start: true
  is_vague: true
