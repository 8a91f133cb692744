"""What each breakage of the real engine must be diagnosed as: the rule, the stage, the blamed line and the advice."""

EXPECTED = {
    "batch-on-serial-pipeline": ("unsupported-by-model", 0, "request-level batching", "`max_num_seqs` to 1"),
    "broken-deploy-file": ("invalid-yaml", None, "ParserError", "line 4"),
    "hub-refuses-connections": ("download-failed", None, "thrown while requesting", "HF_ENDPOINT"),
    "indivisible-heads": ("indivisible-heads", 0, "attention heads (4)", "1, 2 or 4"),
    "killed-while-serving": ("unknown-failure", 1, "exited unexpectedly", "killed by a signal"),
    "killed-while-starting": ("killed", 0, "-9}", "SIGKILL"),
    "lfs-pointer": ("unloadable-checkpoint", 0, "header too large", "git lfs pull"),
    "master-port-in-use": ("port-in-use", 0, "ZMQError", "--omni-master-port"),
    "missing-package": ("missing-package", None, "ModuleNotFoundError", "pip install omegaconf"),
    "no-weights": ("unloadable-checkpoint", 0, "Cannot find any model weights", "no weight files"),
    "offline-without-cache": ("download-failed", None, "LocalEntryNotFoundError", "HF_HUB_OFFLINE"),
    "port-in-use": ("port-in-use", None, "Errno 98", "the HTTP port"),
    "short-timeout": ("timed-out", 0, "within 3s", "--init-timeout 300"),
    "small-cache": ("kv-cache-too-small", 0, "max seq len", "at most 1152, or raise its `kv_cache_memory_bytes`"),
    "small-shared-memory": ("machine-limit", 0, "Insufficient space", "at least 480 MiB"),
    "too-few-devices": ("device-count", 0, "world size is 2", "`devices`"),
    "truncated-weights": ("unloadable-checkpoint", 0, "incomplete metadata", "truncated"),
    "unknown-flag": ("unknown-flag", None, "unrecognized arguments", "did you mean `--max-num-seqs`?"),
    "healthy": None,
}


def assert_as_expected(name, diagnoses, text):
    if EXPECTED[name] is None:
        assert diagnoses == []
        return
    rule, stage, blamed, said = EXPECTED[name]
    (diagnosis,) = diagnoses
    finding = diagnosis.finding
    assert (finding.severity, finding.rule, diagnosis.stage) == ("error", rule, stage)
    assert blamed in text.split("\n")[finding.line - 1]
    assert said in f"{finding.message} {finding.help}"
