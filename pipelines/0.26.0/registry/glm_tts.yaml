# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: glm_tts
model_arch: GLMTTSForConditionalGeneration
stages:
- stage_id: 0
  model_stage: glm_tts
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    stop_token_ids:
    - 59253
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.glm_tts.ar_to_dit_async_chunk
- stage_id: 1
  model_stage: glm_tts_dit
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: latent
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.glm_tts.ar_to_dit
default_deploy_config_name: glm_tts.yaml
