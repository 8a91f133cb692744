# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: mammoth_moda2
model_arch: MammothModa2ForConditionalGeneration
stages:
- stage_id: 0
  model_stage: ar
  execution_type: llm_ar
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
- stage_id: 1
  model_stage: dit
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: image
  engine_output_type: image
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.mammoth_moda2.ar2dit
hf_architectures:
- Mammothmoda2Model
- MammothModa2ForConditionalGeneration
default_deploy_config_name: mammoth_moda2.yaml
