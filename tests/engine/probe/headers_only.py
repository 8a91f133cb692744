"""Small checkpoints of headers alone. Their tensors are named as in the published ones."""

import torch
import transformers

from omni_cpu.checkpoints.text import byte_tokenizer
from tests.omni_config.memory.stubs import write_json, write_tensors

ROPE = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
TEXT = {
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 3,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 128,
    "vocab_size": 16384,
    "max_position_embeddings": 4096,
    "rope_parameters": ROPE,
}
EXPERTS = TEXT | {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 512}
TOWERS = {
    "vision_config": {"depth": 2, "hidden_size": 1024, "intermediate_size": 4096, "out_hidden_size": 1024},
    "audio_config": {"encoder_layers": 2, "output_dim": 1024},
}


def shapes(build, *arguments, prefix="", **keywords):
    with torch.device("meta"):
        return {prefix + name: tuple(it.shape) for name, it in build(*arguments, **keywords).named_parameters()}


def qwen2_5_omni(folder):
    config = {
        "thinker_config": {"text_config": TEXT, **TOWERS, "tie_word_embeddings": False},
        "talker_config": TEXT | {"vocab_size": 8448, "embedding_size": 1024, "num_key_value_heads": 4},
        "token2wav_config": {"dit_config": {"num_hidden_layers": 4, "dtype": "float32"}, "bigvgan_config": {}},
    }
    omni(folder, "qwen2_5_omni", config, transformers.Qwen2_5OmniForConditionalGeneration)
    torch.save({"Ethan": {"cond": torch.zeros(1, 192), "ref_mel": torch.zeros(1, 400, 80)}}, folder / "spk_dict.pt")


def qwen3_omni_moe(folder):
    talker = {
        "text_config": EXPERTS | {"vocab_size": 3072, "shared_expert_intermediate_size": 768},
        "code_predictor_config": {"num_hidden_layers": 1, "num_code_groups": 4},
        "num_code_groups": 4,
        "thinker_hidden_size": 1024,
        "spatial_merge_size": 2,
    }
    towers = TOWERS | {"vision_config": TOWERS["vision_config"] | {"apply_vit_abs_pos_embed": True, "image_size": 768}}
    config = {
        "thinker_config": {"text_config": EXPERTS, **towers, "tie_word_embeddings": False},
        "talker_config": talker,
        "code2wav_config": {"num_hidden_layers": 2},
    }
    omni(folder, "qwen3_omni_moe", config, transformers.Qwen3OmniMoeForConditionalGeneration)


def omni(folder, model_type, config, cls):
    write_json(folder / "config.json", config | {"model_type": model_type, "dtype": "bfloat16"})
    write_tensors(folder / "model.safetensors", shapes(cls, transformers.AutoConfig.from_pretrained(folder)))


def qwen3_tts(folder):
    from vllm_omni.model_executor.models.qwen3_tts.tokenizer_12hz import modeling_qwen3_tts_tokenizer_v2 as codec

    predictor = TEXT | {"num_hidden_layers": 1, "vocab_size": 2048, "num_code_groups": 2}
    sizes = {"vocab_size": 3072, "text_vocab_size": 16384, "text_hidden_size": 1024, "num_code_groups": 2}
    talker = TEXT | sizes | {"code_predictor_config": predictor}
    # The engine builds a speaker encoder even for the checkpoints that have none.
    config = {"talker_config": talker, "speaker_encoder_config": {"enc_channels": [8, 8, 8, 8, 24]}}
    write_json(folder / "config.json", config | {"model_type": "qwen3_tts", "dtype": "bfloat16"})

    def layers(prefix, config):
        named = shapes(transformers.Qwen3Model, transformers.Qwen3Config(**config), prefix=prefix)
        return {name: shape for name, shape in named.items() if "embed_tokens" not in name}

    rows = {"model.text_embedding": 16384, "model.codec_embedding": 3072, "codec_head": 3072}
    rows |= {"code_predictor.model.codec_embedding.0": 2048, "code_predictor.lm_head.0": 2048}
    rows |= {"text_projection.linear_fc1": 1024, "text_projection.linear_fc2": 1024}
    tensors = layers("talker.model.", TEXT) | layers("talker.code_predictor.model.", TEXT | {"num_hidden_layers": 1})
    tensors |= {f"talker.text_projection.linear_fc{number}.bias": (1024,) for number in (1, 2)}
    write_tensors(folder / "model.safetensors", tensors | {f"talker.{it}.weight": (rows[it], 1024) for it in rows})

    decoder = {"codebook_dim": 512, "num_hidden_layers": 2}
    settings = {"model_type": "qwen3_tts_tokenizer_12hz", "encoder_config": {}, "decoder_config": decoder}
    config, inner = codec.Qwen3TTSTokenizerV2Config(**settings), folder / "speech_tokenizer"
    write_json(inner / "config.json", settings)
    transformers.EncodecFeatureExtractor(sampling_rate=24000).save_pretrained(inner)
    tensors = shapes(codec.Qwen3TTSTokenizerV2Encoder, config.encoder_config, prefix="encoder.")
    tensors |= shapes(codec.Qwen3TTSTokenizerV2Decoder, config.decoder_config, prefix="decoder.")
    write_tensors(inner / "model.safetensors", tensors, "F32")


def bagel(folder):
    from vllm_omni.diffusion.models.bagel import autoencoder
    from vllm_omni.diffusion.models.bagel.pipeline_bagel import default_ae_params

    llm = {key: value for key, value in TEXT.items() if key != "rope_parameters"} | {"tie_word_embeddings": False}
    vit = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16, "num_hidden_layers": 2}
    vit |= {"image_size": 980, "patch_size": 14, "vision_use_head": False}
    write_json(folder / "config.json", {"model_type": "bagel", "llm_config": llm, "vit_config": vit})
    tokenizer = byte_tokenizer()
    tokenizer.add_tokens(["<|fim_middle|>"])
    tokenizer.save_pretrained(folder)
    tensors = shapes(transformers.Qwen2ForCausalLM, transformers.Qwen2Config(**llm), prefix="language_model.")
    tensors |= {name.replace(".weight", "_moe_gen.weight"): it for name, it in tensors.items() if ".layers." in name}
    tensors |= shapes(
        transformers.SiglipVisionModel, transformers.SiglipVisionConfig(**vit), prefix="vit_model.vision_model."
    )
    attention = [f"language_model.model.layers.{layer}.self_attn" for layer in range(TEXT["num_hidden_layers"])]
    tensors |= {f"{layer}.{it}_norm_moe_gen.weight": (128,) for layer in attention for it in "qk"}
    tensors |= {"time_embedder.mlp.0.weight": (1024, 256), "vae2llm.weight": (1024, 64)}
    biases = [f"{layer}.bias" for layer in ("time_embedder.mlp.0", "time_embedder.mlp.2", "vae2llm")]
    tensors |= dict.fromkeys([*biases, "language_model.model.norm_moe_gen.weight"], (1024,))
    rows = {"connector.fc1.weight": 1024, "connector.fc2.weight": 1024, "time_embedder.mlp.2.weight": 1024}
    rows |= {"latent_pos_embed.pos_embed": 1024, "vit_pos_embed.pos_embed": 4900, "llm2vae.weight": 64}
    write_tensors(folder / "ema.safetensors", tensors | {name: (count, 1024) for name, count in rows.items()})
    vae = shapes(autoencoder.AutoEncoder, default_ae_params())
    write_tensors(folder / "ae.safetensors", vae, "F32")


def glm_image(folder):
    write_json(folder / "model_index.json", {"_class_name": "GlmImagePipeline", "_diffusers_version": "0.36.0"})
    text = TEXT | {"vision_vocab_size": 4096, "pad_token_id": 0, "eos_token_id": 1}
    text["rope_parameters"] = ROPE | {"mrope_section": [8, 12, 12], "partial_rotary_factor": 0.5}
    config = transformers.GlmImageConfig(text_config=text, vision_config={"depth": 2}, dtype="bfloat16")
    inner = folder / "vision_language_encoder"
    config.save_pretrained(inner)
    byte_tokenizer().save_pretrained(folder / "processor")
    write_tensors(inner / "model.safetensors", shapes(transformers.GlmImageForConditionalGeneration, config))


def write_all(folder):
    for write in (qwen3_tts, qwen3_omni_moe, qwen2_5_omni, bagel, glm_image):
        write(folder / write.__name__)
