# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: qwen2_5_omni
model_arch: Qwen2_5OmniForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen2_5_omni.thinker2talker_full_payload
- stage_id: 1
  model_stage: talker
  execution_type: llm_ar
  input_sources:
  - 0
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
    stop_token_ids:
    - 8294
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen2_5_omni.talker2code2wav_full_payload
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.qwen2_5_omni.thinker2talker_token_only
- stage_id: 2
  model_stage: code2wav
  execution_type: llm_generation
  input_sources:
  - 1
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.qwen2_5_omni.talker2code2wav_token_only
default_deploy_config_name: qwen2_5_omni.yaml
