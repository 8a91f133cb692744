# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: bagel_single_stage
model_arch: BagelForConditionalGeneration
stages:
- stage_id: 0
  model_stage: dit
  execution_type: diffusion
  final_output: true
  final_output_type: image
default_deploy_config_name: bagel_single_stage.yaml
