# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: Gr00tN1d7
model_arch: Gr00tN1d7Pipeline
stages:
- stage_id: 0
  model_stage: diffusion
  execution_type: diffusion
  final_output: true
  final_output_type: actions
  model_arch: Gr00tN1d7Pipeline
hf_architectures:
- Gr00tN1d7
default_deploy_config_name: Gr00tN1d7.yaml
