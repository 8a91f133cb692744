# The defects that 0.24.0 fixed. docs/diagnose.md describes the format.

cache-fills-the-card:
  since: 0.20.0
  pipelines: [voxcpm2]
  unless: {kv_cache_memory_bytes: above 0}
  symptom: on a card of about 24 GB, the KV cache fills the share and requests run out of memory
  workaround: set `kv_cache_memory_bytes`, or lower `gpu_memory_utilization`
  signatures: [gpu-out-of-memory]
  link: https://github.com/vllm-project/vllm-omni/pull/4279
  evidence: {in: deploy/voxcpm2.yaml, fixed: kv_cache_memory_bytes}

video-timeout-ignored:
  since: 0.20.0
  variable: VLLM_OMNI_VIDEO_SYNC_TIMEOUT
  is_certain: true
  symptom: "`VLLM_OMNI_VIDEO_SYNC_TIMEOUT` is ignored, and a request to /v1/videos/sync ends after 600 s"
  workaround: use the asynchronous route /v1/videos
  signatures: [video-timed-out]
  link: https://github.com/vllm-project/vllm-omni/pull/4360
  evidence: {in: entrypoints, defective: VIDEO_SYNC_TIMEOUT_S = 600}
