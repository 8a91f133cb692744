"""Causal attention over vLLM's paged KV cache, in plain PyTorch."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch.nn.functional import scaled_dot_product_attention
from vllm.utils.math_utils import cdiv
from vllm.v1.attention.backend import AttentionBackend, AttentionImpl, AttentionMetadataBuilder, AttentionType

from omni_cpu.refusals import refuse


@dataclass(frozen=True)
class Sequence:
    """One request's part in a step."""

    rows: slice
    """Its new tokens among the batch's."""
    length: int
    """Its tokens so far, the new ones included."""
    blocks: Any
    """The cache blocks that hold them, in order."""


@dataclass(frozen=True)
class Batch:
    sequences: list[Sequence]
    slot_mapping: Any
    """Where each new token goes in the cache; negative for padding."""


class BatchBuilder(AttentionMetadataBuilder):
    def __init__(self, kv_cache_spec: Any, layer_names: list[str], vllm_config: Any, device: Any) -> None:
        super().__init__(kv_cache_spec, layer_names, vllm_config, device)

    def build(self, common_prefix_len: int, common_attn_metadata: Any, fast_build: bool = False) -> Batch:
        step = common_attn_metadata
        if step.causal is not True:
            refuse(["non-causal attention"])
        starts = step.query_start_loc.tolist()
        block_size = self.kv_cache_spec.block_size
        sequences = [
            Sequence(slice(start, end), length, blocks[: cdiv(length, block_size)].long())
            for start, end, length, blocks in zip(
                starts, starts[1:], step.seq_lens.tolist(), step.block_table_tensor, strict=False
            )
            if end > start
        ]
        return Batch(sequences, step.slot_mapping)


class TorchAttention(AttentionImpl):
    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int | None = None,
        alibi_slopes: list[float] | None = None,
        sliding_window: int | None = None,
        kv_cache_dtype: str = "auto",
        logits_soft_cap: float | None = None,
        attn_type: str = AttentionType.DECODER,
        kv_sharing_target_layer_name: str | None = None,
        **extras: Any,
    ) -> None:
        needed = {
            "ALiBi": alibi_slopes is not None,
            "soft-capped attention scores": bool(logits_soft_cap),
            f"{attn_type} attention": attn_type != AttentionType.DECODER,
            "a KV cache shared between layers": kv_sharing_target_layer_name is not None,
            **{f"the attention option {name}": value is not None for name, value in extras.items()},
        }
        refuse([feature for feature, is_needed in needed.items() if is_needed])
        self.num_heads = num_heads
        self.num_kv_heads = num_kv_heads
        self.head_size = head_size
        self.scale = scale
        self.sliding_window = sliding_window
        self.kv_cache_dtype = kv_cache_dtype

    def forward(
        self,
        layer: Any,
        query: Any,
        key: Any,
        value: Any,
        kv_cache: Any,
        attn_metadata: Batch | None,
        output: Any,
        output_scale: Any = None,
        output_block_scale: Any = None,
    ) -> Any:
        """Tokens are [token, head, channel]; the cache is [block, head, token in block, key and value channels]."""
        if attn_metadata is None:  # a profiling run
            return output.zero_()
        block_size = kv_cache.shape[2]
        rows = (attn_metadata.slot_mapping >= 0).nonzero().flatten()
        slots = attn_metadata.slot_mapping[rows]
        kv_cache[slots // block_size, :, slots % block_size] = torch.cat((key[rows], value[rows]), dim=-1)

        for sequence in attn_metadata.sequences:
            cached = kv_cache[sequence.blocks].transpose(0, 1).flatten(1, 2)[:, : sequence.length]
            output[sequence.rows] = self._attend(query[sequence.rows].transpose(0, 1), cached).transpose(0, 1)
        return output

    def _attend(self, queries: Any, cached: Any) -> Any:
        """Both are [head, token, channel], and the queries belong to the last of the cached tokens."""
        new = queries.shape[1]
        if self.sliding_window is not None:
            # Blocks behind the window have been handed to other requests.
            cached = cached[:, -(new + self.sliding_window - 1) :]
        old = cached.shape[1] - new
        visible = torch.ones(new, old + new, dtype=torch.bool).tril(old)
        if self.sliding_window is not None:
            visible = visible.triu(old - self.sliding_window + 1)
        keys, values = cached[None, ..., : self.head_size], cached[None, ..., self.head_size :]
        return scaled_dot_product_attention(queries[None], keys, values, visible, scale=self.scale, enable_gqa=True)[0]


class TorchAttentionBackend(AttentionBackend):
    """Whatever this class does not claim, the base class reports as unsupported."""

    supported_dtypes: ClassVar[list[Any]] = [torch.float16, torch.bfloat16, torch.float32]
    supported_kv_cache_dtypes: ClassVar[list[str]] = ["auto"]

    @staticmethod
    def get_name() -> str:
        return "CUSTOM"  # vLLM's name for a backend from a plugin

    @staticmethod
    def get_impl_cls() -> type[TorchAttention]:
        return TorchAttention

    @staticmethod
    def get_builder_cls() -> type[BatchBuilder]:
        return BatchBuilder

    @classmethod
    def supported_kv_cache_layouts(cls) -> tuple[Any, ...]:
        from vllm.v1.kv_cache_interface import KVCacheLayout

        return (KVCacheLayout.LBHNC,)

    @staticmethod
    def get_kv_cache_shape(blocks: int, block_size: int, heads: int, head_size: int, **_: Any) -> tuple[int, ...]:
        """The same layout, for a vLLM that asks for a shape."""
        return blocks, heads, block_size, 2 * head_size

    @classmethod
    def supports_sliding_window(cls) -> bool:
        return True
