family: {title: The host weight store, position: 75}

unused-host-weights:
  severity: warning
  summary: A host weight store is set up and never used.
  details: >-
    The engine uses the store only with `--enable-distributed-layerwise-offload` and `--dlo-no-use-allgather`. Without
    them it ignores the store, even if its mode is `required`.
  bad: |
    pipeline: wan2_2_ti2v
    stages: [{stage_id: 0, host_weight_runtime_mode: required, host_weight_runtime_root: /var/cache/weights}]
  good: |
    pipeline: wan2_2_ti2v
    stages:
      - stage_id: 0
        model_class_name: Flux2KleinPipeline
        host_weight_runtime_mode: required
        host_weight_runtime_root: /var/cache/weights
        enable_distributed_layerwise_offload: true
        dlo_use_allgather: false

unsupported-host-weights:
  severity: error
  summary: Host weights are `required` for a stage whose weights the store cannot hold.
  details: The store cannot hold quantized, sharded or LoRA-adapted weights, and only a few model classes can use it.
  bad: |
    pipeline: wan2_2_ti2v
    stages:
      - stage_id: 0
        model_class_name: Flux2KleinPipeline
        host_weight_runtime_mode: required
        host_weight_runtime_root: /var/cache/weights
        enable_distributed_layerwise_offload: true
        dlo_use_allgather: false
        quantization: fp8
  good: |
    pipeline: wan2_2_ti2v
    stages:
      - stage_id: 0
        enable_distributed_layerwise_offload: true
        dlo_use_allgather: false
        quantization: fp8

host-weights-conflict:
  severity: error
  summary: A stage opens the host weight store and then fails, even in `preferred` mode.
  details: >-
    The store does not work with pipeline, CFG or expert parallelism, and it holds FLUX.2-klein only in bfloat16. A
    model in a local folder must be given by its absolute path.
  bad: |
    pipeline: wan2_2_ti2v
    stages:
      - stage_id: 0
        model_class_name: Flux2KleinPipeline
        host_weight_runtime_mode: preferred
        host_weight_runtime_root: /var/cache/weights
        enable_distributed_layerwise_offload: true
        dlo_use_allgather: false
        dtype: float16
  good: |
    pipeline: wan2_2_ti2v
    stages:
      - stage_id: 0
        model_class_name: Flux2KleinPipeline
        host_weight_runtime_mode: preferred
        host_weight_runtime_root: /var/cache/weights
        enable_distributed_layerwise_offload: true
        dlo_use_allgather: false
        dtype: bfloat16
