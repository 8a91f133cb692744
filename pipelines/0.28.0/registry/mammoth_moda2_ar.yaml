# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: mammoth_moda2_ar
model_arch: MammothModa2ForConditionalGeneration
stages:
- stage_id: 0
  model_stage: ar
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: text
default_deploy_config_name: mammoth_moda2_ar.yaml
