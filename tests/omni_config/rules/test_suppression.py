import pytest

from tests.omni_config.rules.examples import findings_of, invoke, rules_of, write_files

START = "pipeline: wan2_2_ti2v\n"
CACHE = "stages:\n  - stage_id: 0{}\n    max_num_seqs: 1\n    cache_backend: own\n"


def check(tmp_path, text, *options, **others):
    write_files(tmp_path, {"a.yaml": text} | {f"{name}.yaml": content for name, content in others.items()})
    return invoke(tmp_path, "check", "a.yaml", "--format=json", *options)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("owner: me  # omni-config: ignore[unread-key] for our inventory\n", []),
        ("owner: me  # whose it is  #omni-config:ignore[unread-key]\r\n", []),
        ("# omni-config: ignore[unread-key]\n\n# whose it is\nowner: me\nteam: us\n", ["unread-key"]),
        ("owner: me\nteam: us\n# omni-config: ignore-file[unread-key]\n", []),
        ("owner: |  # omni-config: ignore[unread-key]\n  me\nteam: us\n", ["unread-key"]),
        (CACHE.format("  # omni-config: ignore[unknown-choice]"), []),
        ("owner: me  # omni-config: ignore[unread-key, late-env]\n", ["unused-ignore"]),
        ("dtype: half  # omni-config: ignore[late-env, unused-ignore]\n", []),
        ("owner: me  # omni-config: ignore\n", ["unread-key", "unused-ignore"]),
        ('owner: "# omni-config: ignore[unread-key]"\n', ["unread-key"]),
        ("owner: |\n  # omni-config: ignore-file[unread-key]\n", ["unread-key"]),
        ("stages: [{stage_id: 0, nonsense: 1}]  # omni-config: ignore[unknown-key]\n", ["unknown-key"]),
    ],
)
def test_what_a_comment_hides(tmp_path, text, left):
    assert rules_of(check(tmp_path, START + text)) == left


def test_misspelt_rule_is_located(tmp_path):
    _, finding = findings_of(check(tmp_path, START + "owner: me  # omni-config: ignore[unread-keys]\n"))
    assert (finding["line"], finding["column"], finding["help"]) == (2, 12, "did you mean `unread-key`?")


def test_comments_of_a_base_count_but_are_judged_with_the_base(tmp_path):
    base = START + "owner: me  # omni-config: ignore[unread-key, late-env]\n"
    assert rules_of(check(tmp_path, "base_config: base.yaml\n", base=base)) == []


def test_comment_for_one_platform(tmp_path):
    text = START + "stages: [{stage_id: 0}]\nplatforms:\n  rocm:\n    owner: me  # omni-config: ignore[unread-key]\n"
    assert rules_of(check(tmp_path, text)) == rules_of(check(tmp_path, text, "--platform=all")) == []
    unneeded = text.replace("owner: me", "model_runner: v1")
    assert rules_of(check(tmp_path, unneeded)) == []
    assert rules_of(check(tmp_path, unneeded, "--platform=all")) == ["unused-ignore"]
