# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: nemotron_voicechat
model_arch: NemotronVoiceChatThinkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.nemotron_voicechat.thinker2talker_async_chunk
- stage_id: 1
  model_stage: talker
  execution_type: llm_ar
  input_sources:
  - 0
  hf_config_name: talker_config
  engine_output_type: latent
  model_arch: NemotronVoiceChatTalkerForConditionalGeneration
  sampling_constraints:
    detokenize: false
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.nemotron_voicechat.talker2code2wav_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.nemotron_voicechat.talker2code2wav_async_chunk
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.nemotron_voicechat.thinker2talker_token_only
- stage_id: 2
  model_stage: code2wav
  execution_type: llm_generation
  input_sources:
  - 1
  final_output: true
  final_output_type: audio
  hf_config_name: code2wav_config
  engine_output_type: audio
  model_arch: NemotronVoiceChatCode2Wav
  sampling_constraints:
    detokenize: false
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.nemotron_voicechat.talker2code2wav_token_only
  requires_full_payload_input: true
duplex_runtime_extension: vllm_omni.experimental.fullduplex.nemotron_voicechat.runtime.NemotronVoiceChatDuplexRuntimeExtension
duplex_serving_adapter: vllm_omni.experimental.fullduplex.nemotron_voicechat.serving_adapter.NemotronVoiceChatServingRuntimeAdapter
duplex_control_enabled: true
default_deploy_config_name: nemotron_labs_voicechat.yaml
