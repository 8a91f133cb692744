"""The plugin's attention against the textbook formula, and what it refuses."""

from types import SimpleNamespace

import pytest

HEADS, KV_HEADS, CHANNELS, BLOCK, SCALE = 4, 2, 8, 4, 0.3


@pytest.mark.parametrize("window", [None, 1, 5])
@pytest.mark.parametrize("step", [1, 3, 14])
def test_paged_attention_equals_dense_attention(window, step):
    import torch

    from omni_cpu.attention import Batch, Sequence, TorchAttention

    torch.manual_seed(0)
    length, blocks = 14, torch.tensor([5, 2, 7, 1])
    query, key, value = (torch.randn(length, heads, CHANNELS) for heads in (HEADS, KV_HEADS, KV_HEADS))
    # Whatever is read from a slot that this request has not written spoils the result.
    cache = torch.full((8, KV_HEADS, BLOCK, 2 * CHANNELS), torch.nan)
    attention = TorchAttention(HEADS, CHANNELS, SCALE, KV_HEADS, sliding_window=window)
    output = torch.empty_like(query)
    for start in range(0, length, step):
        new = slice(start, min(start + step, length))
        positions = torch.arange(new.start, new.stop)
        slots = blocks[positions // BLOCK] * BLOCK + positions % BLOCK
        batch = Batch([Sequence(slice(0, len(positions)), new.stop, blocks)], slots)
        attention.forward(None, query[new], key[new], value[new], cache, batch, output[new])

    for token in range(length):
        seen = slice(max(0, token + 1 - (window or length)), token + 1)
        for head in range(HEADS):
            kv_head = head * KV_HEADS // HEADS
            weights = (key[seen, kv_head] @ query[token, head] * SCALE).softmax(0)
            torch.testing.assert_close(output[token, head], weights @ value[seen, kv_head])


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ({"alibi_slopes": [0.5] * HEADS}, "ALiBi"),
        ({"logits_soft_cap": 50.0}, "soft-capped"),
        ({"attn_type": "encoder_only"}, "encoder_only attention"),
        ({"kv_sharing_target_layer_name": "layers.0"}, "shared between layers"),
        ({"dual_chunk_attention_config": {"chunk_size": 8}}, "dual_chunk_attention_config"),
    ],
)
def test_a_layer_that_needs_more_is_refused(option, named):
    from omni_cpu.attention import TorchAttention

    with pytest.raises(NotImplementedError, match=named):
        TorchAttention(HEADS, CHANNELS, SCALE, KV_HEADS, **option)


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ({"use_mla": True}, "MLA"),
        ({"has_sink": True}, "attention sinks"),
        ({"use_sparse": True}, "sparse"),
        ({"use_mm_prefix": True}, "multimodal token"),
        ({"use_non_causal": True}, "non-causal"),
        ({"kv_cache_dtype": "fp8"}, "kv_cache_dtype"),
    ],
)
def test_a_model_that_needs_another_backend_is_refused(option, named):
    import torch
    from vllm.v1.attention.selector import AttentionSelectorConfig

    from omni_cpu.platform import TorchCpuPlatform

    plain = AttentionSelectorConfig(head_size=CHANNELS, dtype=torch.float32, kv_cache_dtype="auto", block_size=16)
    assert TorchCpuPlatform.get_attn_backend_cls(None, plain).startswith("omni_cpu.")
    with pytest.raises(NotImplementedError, match=named):
        TorchCpuPlatform.get_attn_backend_cls(None, plain._replace(**option))


def test_a_step_that_is_not_causal_is_refused():
    from omni_cpu.attention import BatchBuilder

    with pytest.raises(NotImplementedError, match="non-causal"):
        BatchBuilder(None, [], None, "cpu").build(0, SimpleNamespace(causal=False))
