# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: step_audio_2_asr
model_arch: StepAudio2ForConditionalGeneration
stages:
- stage_id: 0
  model_stage: step_audio2_thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: text
  model_arch: StepAudio2ThinkerForConditionalGeneration
  sampling_constraints:
    detokenize: true
