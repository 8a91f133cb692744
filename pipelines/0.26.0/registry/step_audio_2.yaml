# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: step_audio_2
model_arch: StepAudio2ForConditionalGeneration
stages:
- stage_id: 0
  model_stage: step_audio2_thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  model_arch: StepAudio2ThinkerForConditionalGeneration
  sampling_constraints:
    detokenize: true
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.step_audio2.thinker2token2wav_async_chunk
- stage_id: 1
  model_stage: token2wav
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: StepAudio2Token2WavModel
  sampling_constraints:
    detokenize: false
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.step_audio2.thinker2token2wav
hf_architectures:
- StepAudio2ForCausalLM
- StepAudio2ForConditionalGeneration
