# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: qwen3_omni_moe
model_arch: Qwen3OmniMoeForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  hf_config_name: thinker_config
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_omni.thinker2talker_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_omni.thinker2talker_async_chunk
- stage_id: 1
  model_stage: talker
  execution_type: llm_ar
  input_sources:
  - 0
  hf_config_name: talker_config
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 2150
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_omni.thinker2talker
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_omni.talker2code2wav_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_omni.talker2code2wav_async_chunk
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_omni.thinker2talker_token_only
- stage_id: 2
  model_stage: code2wav
  execution_type: llm_generation
  input_sources:
  - 1
  final_output: true
  final_output_type: audio
  hf_config_name: thinker_config
  engine_output_type: audio
  sampling_constraints:
    detokenize: true
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_omni.talker2code2wav
needs_model_type: qwen3_omni_moe
variants:
- when:
    enable_audio_output: false
  pipeline: qwen3_omni_moe_thinker_only
default_deploy_config_name: qwen3_omni_moe.yaml
