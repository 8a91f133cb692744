# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: higgs_multimodal_qwen3
model_arch: HiggsAudioV3TalkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: higgs_audio_v3
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 151643
    - 151671
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.higgs_audio_v3.talker2code2wav_async_chunk
- stage_id: 1
  model_stage: code2wav
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: HiggsAudioV3Code2WavForConditionalGeneration
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.higgs_audio_v3.talker2code2wav
hf_architectures:
- HiggsMultimodalQwen3ForConditionalGeneration
default_deploy_config_name: higgs_multimodal_qwen3.yaml
