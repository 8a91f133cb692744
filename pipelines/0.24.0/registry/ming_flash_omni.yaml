# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: ming_flash_omni
model_arch: MingFlashOmniForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  hf_config_name: llm_config
  engine_output_type: text
  sampling_constraints:
    detokenize: true
- stage_id: 1
  model_stage: ming_tts
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  hf_config_name: talker_config
  engine_output_type: audio
  model_arch: MingFlashOmniTalkerForConditionalGeneration
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.ming_flash_omni.thinker2talker_token_only
  tokenizer_subdir: talker/llm
hf_architectures:
- MingFlashOmniForConditionalGeneration
- BailingMM2NativeForConditionalGeneration
default_deploy_config_name: ming_flash_omni.yaml
