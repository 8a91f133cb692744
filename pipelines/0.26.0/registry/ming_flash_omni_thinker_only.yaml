# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: ming_flash_omni_thinker_only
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
default_deploy_config_name: ming_flash_omni_thinker_only.yaml
