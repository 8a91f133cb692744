"""Why a setting is not in force."""

from enum import StrEnum


class Reason(StrEnum):
    # Overridden: `Outcome.by` is the winner.
    INHERITANCE = "inheritance"  # by the file that includes this one
    SPELLING = "spelling"  # by a stronger spelling in the merged stage entry
    PLATFORM = "platform"  # by the platform section
    STAGE_VALUE = "stage-value"  # a top-level value or `--tokenizer`, by the stage's own
    FLAG = "flag"  # by a flag, a stage override or the strategy
    REPLACED_MAPPING = "replaced-mapping"  # a stronger mapping that lacks the key took this one's place whole
    REPEATED_STAGE = "repeated-stage"  # by another entry with the same id
    REPEATED_FLAG = "repeated-flag"
    NESTED_PARALLEL = "nested-parallel"  # by `parallel_config`
    QUANTIZATION_CONFIG = "quantization-config"
    RUNTIME_SECTION = "runtime-section"  # top-level `connectors` or `edges`, by the same under `runtime`
    OTHER_END = "other-end"  # the edge's other end named a connector first

    # Ignored.
    UNSET = "unset"  # null or empty, and it erases nothing
    HOLDER = "holder"  # a top-level key that anchors or interpolations draw on
    OTHER_PLATFORM = "other-platform"  # any section but the chosen platform's, misspelt ones too
    UNKNOWN_TOP_LEVEL = "unknown-top-level"
    UNKNOWN_KEY = "unknown-key"  # no stage has a field for it, in a release that drops such keys
    AMONG_ENGINE_ARGS = "among-engine-args"  # `devices`, `num_replicas` or `env`, in a release that drops them there
    FLAT_DEGREE = "flat-degree"  # outside `parallel_config`, in a release that reads a diffusion stage's only there
    UNCHECKED_VALUE = "unchecked-value"  # of the wrong type, and passed on as it is; it is in force too
    UNKNOWN_STAGE = "unknown-stage"  # the pipeline has no stage of that id
    UNLISTED_STAGE = "unlisted-stage"  # a platform entry for a stage that `stages` lacks
    PLATFORM_KEY = "platform-key"  # a platform section does not read that key
    BESIDE_ENGINE_ARGS = "beside-engine-args"  # flat keys in a platform entry that has `engine_args`
    PLATFORM_WIRING = "platform-wiring"
    RUNTIME_KEY = "runtime-key"
    FIXED_BY_PIPELINE = "fixed-by-pipeline"
    NOT_PASSED_ON = "not-passed-on"  # accepted, but never given to a stage of this kind
    RECOMPUTED = "recomputed"
    NO_CHUNKING = "no-chunking"  # `async_chunk` where it cannot be on
    INACTIVE = "inactive"  # read only in a mode that is off
    UNPARSED = "unparsed"  # text that should be JSON, and that the engine skips
    UNUSED_CONNECTOR = "unused-connector"
    CONNECTOR_KEY = "connector-key"  # beside `name` and `extra`
    BROKEN_WIRING = "broken-wiring"  # `Outcome.by` made the engine discard every connector
    REDUNDANT_EDGE = "redundant-edge"
    DROPPED_OVERRIDE = "dropped-override"  # `--stage-overrides` cannot set that key
    INERT_FLAG = "inert-flag"
    STRAY_KEYWORD = "stray-keyword"  # the constructor takes any keyword, and nothing reads this one
    GENERIC_DIFFUSION = "generic-diffusion"
    STRATEGY_KEY = "strategy-key"

    # Ignored too, but only once the stage starts: it is given the setting, and never reads it.
    HEADLESS_ENV = "headless-env"
    READ_EARLIER = "read-earlier"  # a variable in `env` that the server reads before it sets them
    DEVICES_DECIDE = "devices-decide"  # the variable in `env` that `devices` sets again
    ROLE_REPLICAS = "role-replicas"  # `num_replicas` under `--stage-id`
    NO_CACHE_BACKEND = "no-cache-backend"
    CACHE_KEY = "cache-key"
    WEAKER_OFFLOAD = "weaker-offload"
    NO_DISTRIBUTED_OFFLOAD = "no-distributed-offload"
    NO_STORE_MODE = "no-store-mode"
    STORE_NEEDS_OFFLOAD = "store-needs-offload"
    STORE_CANNOT_HOLD = "store-cannot-hold"
    NO_PAGED_CACHE = "no-paged-cache"  # a memory share on a diffusion stage
    FIXED_CACHE = "fixed-cache"  # a memory share beside a KV cache of fixed size
    IN_ADDITIONAL_CONFIG = "in-additional-config"
