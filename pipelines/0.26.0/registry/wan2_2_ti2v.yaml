# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: wan2_2_ti2v
model_arch: WanPipeline
stages:
- stage_id: 0
  model_stage: dit
  execution_type: diffusion
  final_output: true
  final_output_type: video
  model_arch: WanPipeline
diffusers_class_name: WanPipeline
