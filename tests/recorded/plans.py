"""Holds a plan against what the engine would start, be that fresh from the engine or recorded."""

# The engine turns these into other keys or into objects; the folded file and the verdicts still cover them.
_RESHAPED = {
    *("diffusion_attention_backend", "diffusion_attention_config", "diffusion_quantization_config", "quantization"),
    *("quantization_config", "static_lora_scale", "default_pooling_params", "diffusion_kv_cache_skip_steps"),
}
_SET_AT_START_UP = {"enable_prefix_caching": False}
# The engine adds these to a connector's `extra` by itself.
_ADDED_TO_EXTRAS = ("shm_threshold_bytes", "wakeup_scope")


def plan_differences(resolution, config):
    plan = resolution.plan
    model_type = resolution.pipeline.written.get("model_type", plan.pipeline)
    ours = {"pipeline": model_type, "stages": len(plan.stages)}
    theirs = {"pipeline": config["pipeline"], "stages": len(config["stages"])}
    yield from differences("plan", ours, theirs)
    links = {
        (link.from_stage, link.to_stage): connector(
            link.transport, link.definition.plain().get("extra", {}) if link.definition else {}
        )
        for link in resolution.links
    }
    yield from differences("connectors", links, config["links"])
    for stage, expected in zip(plan.stages, config["stages"], strict=False):
        fields = {name: value for name, value in stage.model_dump().items() if name in expected}
        args = {key: value for key, value in fields.pop("engine_args").items() if key not in _RESHAPED}
        yield from differences(f"stage {stage.stage_id}", fields, {name: expected[name] for name in fields})
        passed = _SET_AT_START_UP | expected["engine_args"]
        if resolution.is_generic and not passed.get("model_class_name"):
            # Some releases leave it to the stage to read the class from the model.
            passed |= dict.fromkeys(("model_arch", "model_class_name"), resolution.pipeline.model_arch)
        yield from differences(f"stage {stage.stage_id}", args, _narrowed(passed, args))


def connector(name, extra):
    return {"name": name, "extra": {key: item for key, item in extra.items() if key not in _ADDED_TO_EXTRAS}}


def _narrowed(theirs, ours):
    """The engine's values for our keys; it also holds its defaults for all others."""
    if not (isinstance(theirs, dict) and isinstance(ours, dict)):
        return theirs
    theirs = theirs | theirs.get("_extra_params", {})
    return {key: _narrowed(theirs.get(key), value) for key, value in ours.items()}


def differences(label, ours, theirs):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from differences(f"{label}.{key}", ours.get(key, "absent"), theirs.get(key, "absent"))
    elif ours != theirs:
        yield f"{label} is {ours!r}, expected {theirs!r}"
