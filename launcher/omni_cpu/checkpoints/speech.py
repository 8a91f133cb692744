"""A Qwen3-TTS model of the CustomVoice kind, for the engine's own talker and code2wav classes.

It keeps what a deployment's settings depend on: 16 codes a frame, 1,920 samples a frame at 24 kHz, the decoder's
window of 72 frames, and 2150 as the code that ends an utterance.
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

from omni_cpu.checkpoints.text import byte_tokenizer

_WIDTH = 32
_CODES_PER_FRAME = 16
_CODEBOOK_SIZE = 2048
_END_CODE = 2150
_TALKER_VOCABULARY = 3072
_LAYERS = {
    "hidden_size": _WIDTH,
    "intermediate_size": 2 * _WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": _WIDTH // 2,
}


def build(folder: Path) -> None:
    # The prompt builder counts on each role's name being one token.
    roles = ["assistant", "user"]
    tokenizer = byte_tokenizer([(role[:index], role[index]) for role in roles for index in range(1, len(role))])
    tokenizer.add_tokens(["<tts_pad>", "<tts_bos>", "<tts_eos>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    _save(folder, _talker_config(tokenizer), _talker_weights(len(tokenizer)))

    codec_folder = folder / "speech_tokenizer"
    transformers.EncodecFeatureExtractor(sampling_rate=24000).save_pretrained(codec_folder)
    codec = _codec_config()
    _save(codec_folder, codec, _codec_weights(codec))


def _save(folder: Path, config: dict[str, Any], weights: dict[str, Any]) -> None:
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    tensors = {name: weight.to(torch.bfloat16).contiguous() for name, weight in weights.items()}
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def _talker_config(tokenizer: Any) -> dict[str, Any]:
    token_id = tokenizer.convert_tokens_to_ids
    return {
        "model_type": "qwen3_tts",
        "architectures": ["Qwen3TTSForConditionalGeneration"],
        "dtype": "bfloat16",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
        "tts_model_type": "custom_voice",
        **{f"{name}_token_id": token_id(f"<|{name}|>") for name in ("im_start", "im_end")},
        **{f"{name}_token_id": token_id(f"<{name}>") for name in ("tts_pad", "tts_bos", "tts_eos")},
        "speaker_encoder_config": {"enc_dim": _WIDTH, "enc_channels": [8, 8, 8, 8, 24]},
        "talker_config": {
            **_LAYERS,
            "vocab_size": _TALKER_VOCABULARY,
            "text_vocab_size": len(tokenizer),
            "text_hidden_size": _WIDTH,
            "num_code_groups": _CODES_PER_FRAME,
            "position_id_per_seconds": 13,
            "codec_pad_id": 2148,
            "codec_bos_id": 2149,
            "codec_eos_token_id": _END_CODE,
            "codec_think_id": 2154,
            "codec_nothink_id": 2155,
            "codec_think_bos_id": 2156,
            "codec_think_eos_id": 2157,
            "codec_language_id": {"english": 2050, "chinese": 2055},
            "spk_id": {"vivian": 3065, "ryan": 3061},
            "spk_is_dialect": {"vivian": False, "ryan": False},
            "code_predictor_config": {**_LAYERS, "vocab_size": _CODEBOOK_SIZE, "num_code_groups": _CODES_PER_FRAME},
        },
    }


def _talker_weights(text_vocabulary: int) -> dict[str, Any]:
    def matrix(rows: int) -> Any:
        return torch.randn(rows, _WIDTH) / _WIDTH**0.5

    weights = {
        **_qwen3_layers("model"),
        **_qwen3_layers("code_predictor.model"),
        "model.codec_embedding.weight": matrix(_TALKER_VOCABULARY),
        "model.text_embedding.weight": matrix(text_vocabulary),
        "codec_head.weight": matrix(_TALKER_VOCABULARY) / 2,
    }
    # One channel is held high and read by the end code alone. It acts as a bias, which the head lacks: the end code
    # is always among the likeliest, so that an utterance ends by itself after a few dozen frames.
    weights["model.codec_embedding.weight"][:, 0] = 40
    weights["codec_head.weight"][:, 0] = 0
    weights["codec_head.weight"][_END_CODE] = 0
    weights["codec_head.weight"][_END_CODE, 0] = 0.12
    for layer in ("linear_fc1", "linear_fc2"):
        weights[f"text_projection.{layer}.weight"] = matrix(_WIDTH)
        weights[f"text_projection.{layer}.bias"] = torch.zeros(_WIDTH)
    for group in range(_CODES_PER_FRAME - 1):
        weights[f"code_predictor.model.codec_embedding.{group}.weight"] = matrix(_CODEBOOK_SIZE)
        weights[f"code_predictor.lm_head.{group}.weight"] = matrix(_CODEBOOK_SIZE)
    return {f"talker.{name}": weight for name, weight in weights.items()}


def _qwen3_layers(prefix: str) -> dict[str, Any]:
    model = transformers.Qwen3Model(transformers.Qwen3Config(**_LAYERS, vocab_size=1, initializer_range=0.2))
    return {f"{prefix}.{name}": weight for name, weight in model.state_dict().items() if "embed_tokens" not in name}


def _codec_config() -> dict[str, Any]:
    shared = {**_LAYERS, "codebook_size": _CODEBOOK_SIZE, "codebook_dim": _WIDTH, "num_quantizers": _CODES_PER_FRAME}
    return {
        "model_type": "qwen3_tts_tokenizer_12hz",
        "encoder_config": {
            **shared,
            "num_filters": 4,
            "upsample_groups": _WIDTH,
            "vector_quantization_hidden_dimension": _WIDTH,
        },
        "decoder_config": {**shared, "latent_dim": _WIDTH, "decoder_dim": _WIDTH},
    }


def _codec_weights(settings: dict[str, Any]) -> dict[str, Any]:
    from vllm_omni.model_executor.models.qwen3_tts.tokenizer_12hz import modeling_qwen3_tts_tokenizer_v2 as codec

    config = codec.Qwen3TTSTokenizerV2Config(**settings)
    parts = torch.nn.ModuleDict(
        {
            "encoder": codec.Qwen3TTSTokenizerV2Encoder(config.encoder_config),
            "decoder": codec.Qwen3TTSTokenizerV2Decoder(config.decoder_config),
        }
    )
    weights: dict[str, Any] = parts.state_dict()
    # As initialised, the codebooks are zero and every layer damps its input, which would give silence.
    for name, weight in weights.items():
        if name.startswith("decoder.") and weight.dim() > 1:
            weight.normal_(std=weight[0].numel() ** -0.5 * 0.7)
    return weights
