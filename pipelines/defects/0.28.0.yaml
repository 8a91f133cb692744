# The defects that 0.28.0 fixed. docs/diagnose.md describes the format.

reference-longer-than-chunk:
  since: 0.22.0
  pipelines: [qwen3_tts]
  models: ["*-Base"]
  symptom: more voice-cloning requests at once than `max_num_seqs` can kill stage 1
  workaround: send no more requests at once than `max_num_seqs`
  signatures: [reference-longer-than-chunk]
  link: https://github.com/vllm-project/vllm/issues/44933
  evidence: {in: model_executor/models/qwen3_tts, defective: ref context metadata says ref prefix is included}

output-dropped:
  since: 0.26.0
  classes: [Wan*, HunyuanVideo*, LTX*, Helios*, Cosmos3*, MiniMaxH3*]
  symptom: a finished output that takes over 30 s to arrive, as a long video's does, is dropped with a bare TimeoutError
  workaround: ask for shorter or smaller videos
  signatures: [output-dropped]
  link: https://github.com/vllm-project/vllm-omni/pull/6255
  evidence: {in: diffusion/diffusion_engine.py, defective: _ASYNC_OUTPUT_TIMEOUT = 30}

offload-with-data-parallel:
  since: 0.26.0
  classes: [Cosmos3*, MiniMaxH3*]
  when: {enable_distributed_layerwise_offload: true, data_parallel_size: above 1}
  unless: {dlo_use_allgather: false}
  is_certain: true
  symptom: with distributed layerwise offload and data parallelism, requests that arrive together fail
  workaround: send one request at a time
  signatures: [no-batched-forward]
  link: https://github.com/vllm-project/vllm-omni/issues/5953
  evidence: {in: diffusion/executor/multiproc_executor.py, fixed: DLO DP uses one independent request}

wan-refuses-batches:
  since: 0.26.0
  classes: [WanPipeline]
  when: {max_num_seqs: above 1}
  is_certain: true
  symptom: Wan refuses to start with `max_num_seqs` above 1
  workaround: set `max_num_seqs` to 1
  signatures: [no-request-batching]
  link: https://github.com/vllm-project/vllm-omni/issues/5649
  evidence: {in: diffusion/models/wan2_2/pipeline_wan2_2.py, fixed: supports_request_batch = True}

cosmos-guardrail:
  since: 0.22.0
  package: cosmos-guardrail
  classes: [Cosmos3*]
  unless: {no_guardrails: true}
  is_certain: true
  symptom: Cosmos3 needs the package `cosmos-guardrail`, and without it fails to start with a licence error
  workaround: "`pip install cosmos-guardrail`, or pass `--no-guardrails` where the licence allows that"
  signatures: [guardrail-not-installed]
  link: https://github.com/vllm-project/vllm-omni/issues/5936

stepaudio2:
  since: 0.22.0
  package: stepaudio2-minicpmo
  pipelines: [minicpmo_4_5]
  symptom: MiniCPM-o 4.5 needs the package `stepaudio2-minicpmo` to speak
  workaround: "`pip install stepaudio2-minicpmo`"
  signatures: [module-missing]
  link: https://github.com/vllm-project/vllm-omni/issues/6985
  evidence: {in: model_executor/models/minicpmo_4_5, defective: "    from stepaudio2"}
