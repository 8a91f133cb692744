"""A Stable Diffusion 3 pipeline."""

from pathlib import Path
from string import ascii_lowercase
from typing import Any

import diffusers
import transformers

_CLIP_WIDTH = 16
_TEXT_WIDTH = 2 * _CLIP_WIDTH  # the two CLIP outputs side by side, and T5's
_LATENT_CHANNELS = 4
_VAE_LEVELS = 4  # one latent for each 8 x 8 pixels, as in the real model


def build(folder: Path) -> None:
    clip_l, clip_l_tokenizer = _clip()
    clip_g, clip_g_tokenizer = _clip()
    t5, t5_tokenizer = _t5()
    diffusers.StableDiffusion3Pipeline(
        transformer=_transformer(),
        vae=_vae(),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        text_encoder=clip_l,
        tokenizer=clip_l_tokenizer,
        text_encoder_2=clip_g,
        tokenizer_2=clip_g_tokenizer,
        text_encoder_3=t5,
        tokenizer_3=t5_tokenizer,
    ).save_pretrained(folder)


def _transformer() -> Any:
    return diffusers.SD3Transformer2DModel(
        sample_size=16,
        pos_embed_max_size=96,
        in_channels=_LATENT_CHANNELS,
        out_channels=_LATENT_CHANNELS,
        num_layers=2,
        num_attention_heads=2,
        attention_head_dim=16,
        caption_projection_dim=2 * 16,
        joint_attention_dim=_TEXT_WIDTH,
        pooled_projection_dim=_TEXT_WIDTH,
    )


def _vae() -> Any:
    return diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * _VAE_LEVELS,
        up_block_types=["UpDecoderBlock2D"] * _VAE_LEVELS,
        block_out_channels=[4] * _VAE_LEVELS,
        latent_channels=_LATENT_CHANNELS,
        norm_num_groups=2,
        mid_block_add_attention=False,
        scaling_factor=1.0,
        shift_factor=0.0,
    )


def _clip() -> tuple[Any, Any]:
    tokens = [*ascii_lowercase, *(f"{letter}</w>" for letter in ascii_lowercase), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(
        vocab={token: index for index, token in enumerate(tokens)}, merges=[], model_max_length=77
    )
    config = transformers.CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=_CLIP_WIDTH,
        projection_dim=_CLIP_WIDTH,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return transformers.CLIPTextModelWithProjection(config), tokenizer


def _t5() -> tuple[Any, Any]:
    pieces = ["<pad>", "</s>", "<unk>", "\N{LOWER ONE EIGHTH BLOCK}", *ascii_lowercase]
    tokenizer = transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0, model_max_length=256)
    config = transformers.T5Config(
        vocab_size=len(tokenizer), d_model=_TEXT_WIDTH, d_kv=16, d_ff=32, num_heads=2, num_layers=1
    )
    return transformers.T5EncoderModel(config), tokenizer
