"""The behaviours that differ between releases."""

from typing import NamedTuple


class Switches(NamedTuple):
    """The defaults are those of 0.30.0, and stand for a switch that a folder of release data lacks."""

    async_chunk_is_automatic: bool = False
    """Left out, `async_chunk` is on only where the pipeline supports it."""
    diffusion_replica_reattaches: bool = False
    """After a restart."""
    frontend_stage_id: str = "-1"
    """What the launcher passes down for `--stage-id none`."""
    generic_diffusion_reads_file: bool = False
    """A diffusion model without a registry entry takes settings from a deploy file."""
    index_ties_break_by_name: bool = False
    """In detection, the model's name decides between pipelines of one diffusion class."""
    platform_takes_empty_lists: bool = False
    """`[]` may stand for a mapping in a platform section."""
    sequence_degrees_multiply: bool = False
    """All-gather can be combined with Ulysses."""
    v2_runner_checks_session: bool = False
    """The v2 model runner is checked against the session mode."""
    aligner_is_a_stage: bool = True
    """`--forced-aligner` appends a stage, and is not run by the server itself."""
    connectors_without_chunks: bool = True
    """An LLM stage is given its connector even while `async_chunk` is off."""
    hsdp_excludes_pipeline: bool = True
    """HSDP cannot be combined with pipeline or expert parallelism."""
    llm_devices_are_counted: bool = True
    """An LLM stage must list exactly its devices. Otherwise it may list more, and a replica gets one per TP rank."""
    missing_file_is_skipped: bool = False
    """With a `--deploy-config` that does not exist, the stages start with engine defaults."""
    name_match_reads_path: bool = False
    """In detection, a registry key counts anywhere in the model's path, not only in its last part."""
    replicas_need_devices: bool = False
    """A stage with several replicas cannot start without `devices`."""
    senders_take_no_chunks: bool = True
    """A stage that has a connector only for its output reads nothing from the stage before it."""
    skips_mm_profiling: bool = True
    """By default, on a stage without multimodal input."""
    stop_ids_are_added: bool = True
    """A pipeline's `stop_token_ids` join the user's, and do not replace them."""
    typed_stages: bool = True
    """Stages start from typed configs. Otherwise they start from dictionaries, which docs/releases.md describes."""
    unknown_llm_keys_fail: bool = False
    """An LLM stage that starts from a dictionary stops at a key that it has no field for, and does not drop it."""
    unknown_pipeline_is_skipped: bool = False
    """A `pipeline` that is not registered stops only a model that has a registry entry."""
