# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: dreamzero
model_arch: DreamZeroPipeline
stages:
- stage_id: 0
  model_stage: diffusion
  execution_type: diffusion
  final_output: true
  final_output_type: image
  model_arch: DreamZeroPipeline
default_deploy_config_name: dreamzero.yaml
