# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: ming_tts_moe
model_arch: MingTTSForConditionalGeneration
stages:
- stage_id: 0
  model_stage: llm
  execution_type: llm_ar
  owns_tokenizer: true
  hf_config_name: llm_config
  engine_output_type: latent
  sampling_constraints:
    temperature: 0.0
    top_p: 1.0
    top_k: -1
    max_tokens: 512
    detokenize: true
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.ming_tts.llm2audio_vae_async_chunk
- stage_id: 1
  model_stage: audio_vae
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  hf_config_name: llm_config
  engine_output_type: audio
  sampling_constraints:
    temperature: 0.0
    top_p: 1.0
    top_k: -1
    max_tokens: 1
    detokenize: false
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.ming_tts.llm2audio_vae
hf_architectures:
- MingTTSForConditionalGeneration
- BailingMMNativeForConditionalGeneration
hf_config_requires:
  model_type: bailingmm
default_deploy_config_name: ming_tts_moe.yaml
