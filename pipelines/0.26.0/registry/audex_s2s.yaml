# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: audex_s2s
stages:
- stage_id: 0
  model_stage: audex_omni
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
    stop_token_ids:
    - 131076
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.audex.thinker2code2wav_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.audex.thinker2code2wav_async_chunk
  prompt_expand_func: vllm_omni.model_executor.stage_input_processors.audex.expand_cfg_prompts
  model_subdir: checkpoint_folder_full
  tokenizer_subdir: checkpoint_folder_full
- stage_id: 1
  model_stage: audex_code2wav
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: AudexCode2Wav
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.audex.thinker2code2wav_token_only
  model_subdir: audex_causal_speech_decoder
  tokenizer_subdir: checkpoint_folder_audiogen
default_deploy_config_name: audex_s2s.yaml
