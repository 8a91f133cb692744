# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: minicpmo_4_5
model_arch: MiniCPMO45OmniForConditionalGeneration
stages:
- stage_id: 0
  model_stage: llm
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
- stage_id: 1
  model_stage: tts
  execution_type: llm_ar
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  hf_config_name: tts_config
  engine_output_type: audio
  sampling_constraints:
    detokenize: false
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.minicpmo_4_5_omni.llm2tts
hf_architectures:
- MiniCPMO
- MiniCPMO45OmniForConditionalGeneration
hf_config_requires:
  version: '4.5'
default_deploy_config_name: minicpmo_4_5.yaml
