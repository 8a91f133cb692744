# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: ming_flash_omni_tts
model_arch: MingFlashOmniTalkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: ming_tts
  execution_type: llm_generation
  final_output: true
  final_output_type: audio
  owns_tokenizer: true
  hf_config_name: talker_config
  engine_output_type: audio
  tokenizer_subdir: talker/llm
default_deploy_config_name: ming_flash_omni_tts.yaml
