# Facts extracted from vLLM-Omni 0.32.0rc1 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: ming_image
model_arch: MingImageForConditionalGeneration
stages:
- stage_id: 0
  model_stage: mllm
  execution_type: llm_ar
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  model_arch: MingImageForConditionalGeneration
  sampling_constraints:
    detokenize: false
  model_subdir: mllm
  tokenizer_subdir: mllm
  model_path_resolver: vllm_omni.model_executor.models.ming_image.checkpoint.resolve_ming_image_model_root
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: image
  model_arch: MingImageDiffusionPipeline
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.ming_image.thinker2image
hf_architectures:
- MingImageForConditionalGeneration
diffusers_class_name: MingImageDiffusionPipeline
diffusers_class_aliases:
- MingImageLayeredDiffusionPipeline
default_deploy_config_name: ming_image.yaml
