# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: pi0
model_arch: Pi0Pipeline
stages:
- stage_id: 0
  model_stage: diffusion
  execution_type: diffusion
  final_output: true
  final_output_type: action
  model_arch: Pi0Pipeline
