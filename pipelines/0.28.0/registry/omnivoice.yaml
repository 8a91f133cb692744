# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: omnivoice
model_arch: OmniVoicePipeline
stages:
- stage_id: 0
  model_stage: dit
  execution_type: diffusion
  final_output: true
  final_output_type: audio
  engine_output_type: audio
default_deploy_config_name: omnivoice.yaml
