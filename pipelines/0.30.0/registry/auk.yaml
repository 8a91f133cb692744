# Facts extracted from vLLM-Omni 0.30.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: auk
model_arch: AuKForConditionalGeneration
stages:
- stage_id: 0
  model_stage: encoder
  execution_type: llm_ar
  owns_tokenizer: true
  requires_multimodal_data: true
  hf_config_name: thinker_config
  engine_output_type: latent
  model_arch: AuKForConditionalGeneration
  sampling_constraints:
    max_tokens: 1
    temperature: 0.0
    detokenize: false
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  requires_multimodal_data: true
  model_arch: AuKPipeline
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.auk.encoder2dit
  omni_kv_config:
    need_recv_cache: false
  inline_diffusion: true
hf_architectures:
- AuKForConditionalGeneration
default_deploy_config_name: auk.yaml
