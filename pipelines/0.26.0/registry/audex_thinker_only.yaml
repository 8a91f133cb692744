# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: audex_thinker_only
stages:
- stage_id: 0
  model_stage: audex_omni
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: text
  sampling_constraints:
    detokenize: true
  model_subdir: checkpoint_folder_full
  tokenizer_subdir: checkpoint_folder_full
default_deploy_config_name: audex_thinker_only.yaml
