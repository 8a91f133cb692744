# Facts extracted from vLLM-Omni 0.32.0rc1 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: qwen3_tts_fused
model_arch: Qwen3TTSTalkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: qwen3_tts
  execution_type: llm_ar
  final_output: true
  final_output_type: audio
  owns_tokenizer: true
  engine_output_type: audio
  supports_running_prefix_cache_reset: false
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 2150
  supports_native_mrv2_data_plane: true
single_stage_async_chunk: true
default_deploy_config_name: qwen3_tts_fused_single_gpu.yaml
