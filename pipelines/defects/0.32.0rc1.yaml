# The defects that 0.32.0rc1 fixed. docs/diagnose.md describes the format.

sdxl-refuses-batches:
  since: 0.26.0
  classes: [StableDiffusionXLPipeline]
  when: {max_num_seqs: above 1}
  is_certain: true
  symptom: SDXL refuses to start with `max_num_seqs` above 1
  workaround: set `max_num_seqs` to 1
  signatures: [no-request-batching]
  link: https://github.com/vllm-project/vllm-omni/pull/6408
  evidence: {in: diffusion/models/sdxl, fixed: supports_request_batch = True}
