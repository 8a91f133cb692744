# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: moss_tts_realtime
model_arch: MossTTSRealtime
stages:
- stage_id: 0
  model_stage: moss_tts
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.moss_tts.talker2codec_raw_async_chunk
- stage_id: 1
  model_stage: moss_tts_codec
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: MossTTSCodecDecoder
  retains_state_across_chunks: true
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.moss_tts.talker2codec
default_deploy_config_name: moss_tts_realtime.yaml
