# Facts extracted from vLLM-Omni 0.30.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: cosmos3_omni_deploy
model_arch: Cosmos3OmniDiffusersPipeline
stages:
- stage_id: 0
  model_stage: diffusion
  execution_type: diffusion
  final_output: true
  final_output_type: video
  model_arch: Cosmos3OmniDiffusersPipeline
