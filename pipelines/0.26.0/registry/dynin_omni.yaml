# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: dynin_omni
model_arch: DyninOmniForConditionalGeneration
stages:
- stage_id: 0
  model_stage: token2text
  execution_type: llm_generation
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  engine_output_type: latent
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.dynin_omni.token2text_to_token2image_full_payload
- stage_id: 1
  model_stage: token2image
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: image
  engine_output_type: latent
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.dynin_omni.token2text_to_token2image
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.dynin_omni.token2image_to_token2audio_full_payload
- stage_id: 2
  model_stage: token2audio
  execution_type: llm_generation
  input_sources:
  - 1
  final_output: true
  final_output_type: audio
  engine_output_type: latent
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.dynin_omni.token2image_to_token2audio
hf_architectures:
- DyninOmniForConditionalGeneration
default_deploy_config_name: dynin_omni.yaml
