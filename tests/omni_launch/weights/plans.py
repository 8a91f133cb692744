"""Plans that hold only what the start-up policy reads."""

from omni_config.plan import Plan, StagePlan

OFFLOAD = {"enable_distributed_layerwise_offload": True, "dlo_use_allgather": False}


def stage(root=None, mode="preferred", *, replicas=1, execution_type="diffusion", **settings):
    store = {"host_weight_runtime_mode": mode, "host_weight_runtime_root": str(root), **OFFLOAD} if root else {}
    return {"execution_type": execution_type, "num_replicas": replicas, "engine_args": {**store, **settings}}


def plan_of(*stages):
    return Plan.model_construct(
        stages=[StagePlan.model_construct(stage_id=number, **fields) for number, fields in enumerate(stages)]
    )
