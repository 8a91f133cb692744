# Facts extracted from vLLM-Omni 0.32.0rc1 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: wan2_2
model_arch: WanPipeline
stages:
- stage_id: 0
  model_stage: diffusion
  execution_type: diffusion
  stage_role: full
  final_output: true
  final_output_type: video
  engine_output_type: video
  model_arch: WanPipeline
default_deploy_config_name: wan2_2.yaml
