# The defects that 0.30.0 fixed. docs/diagnose.md describes the format.

aborted-outputs-pile-up:
  since: 0.26.0
  classes: ["*"]
  when: {world_size: above 1}
  symptom: the output of each aborted request stays in host memory
  link: https://github.com/vllm-project/vllm-omni/issues/6413
  evidence: {in: diffusion/executor, fixed: def drop_output}

s3tokenizer:
  since: 0.24.0
  package: s3tokenizer
  pipelines: [cosyvoice3]
  is_certain: true
  symptom: CosyVoice3 needs the package `s3tokenizer`, and fails to start without it
  workaround: "`pip install s3tokenizer`"
  signatures: [module-missing]
  link: https://github.com/vllm-project/vllm-omni/issues/7038

fish-speech:
  since: 0.18.0
  package: fish-speech
  pipelines: [fish_qwen3_omni]
  is_certain: true
  symptom: Fish Speech needs the package `fish-speech` for its codec, and fails without it
  workaround: "`pip install fish-speech`"
  signatures: [module-missing]
  link: https://github.com/vllm-project/vllm-omni/issues/4510
  evidence: {in: model_executor/models/fish_speech/dac_utils.py, defective: from fish_speech.models}
