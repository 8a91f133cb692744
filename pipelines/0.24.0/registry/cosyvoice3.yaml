# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: cosyvoice3
model_arch: CosyVoice3Model
stages:
- stage_id: 0
  model_stage: cosyvoice3_talker
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    stop_token_ids:
    - 6562
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.cosyvoice3.text2flow_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.cosyvoice3.talker2code2wav_async_chunk
- stage_id: 1
  model_stage: cosyvoice3_code2wav
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: latent
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.cosyvoice3.text2flow
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.cosyvoice3.text2flow_token_only
default_deploy_config_name: cosyvoice3.yaml
