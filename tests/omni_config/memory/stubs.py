"""Checkpoints of which only the JSON and the headers are real: the weights are holes in sparse files."""

import json
import math

from omni_config.memory.loading import of_stage

GIB = 2**30
_BYTES = {"BF16": 2, "F32": 4, "F8_E4M3": 1, "I32": 4}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def header(shapes, dtype="BF16"):
    """The start of a safetensors file, and the length of the rest."""
    entries, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        start, end = end, end + math.prod(shape) * _BYTES[dtype]
        entries[name] = {"dtype": dtype, "shape": list(shape), "data_offsets": [start, end]}
    text = json.dumps(entries).encode()
    return len(text).to_bytes(8, "little") + text, end


def write_tensors(path, shapes, dtype="BF16"):
    start, rest = header(shapes, dtype)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        stream.write(start)
        stream.truncate(len(start) + rest)


def token_weights(folder, pipeline=""):
    """A tiny file wherever the pipeline loads from, so that the folder passes for a whole download."""
    write_tensors(folder / "model.safetensors", {"w": (1,)})
    for stage in filter(None, (of_stage(pipeline, stage_id) for stage_id in range(3))):
        for part in stage.parts:
            write_tensors(folder / part.folder / (part.pickle or f"{part.file or 'model'}.safetensors"), {"w": (1,)})


def matrices(gib_by_name, layers=8):
    """Shapes with these GiB at 16 bits. A name with `{}` is spread over the layers."""
    shapes = {}
    for name, gib in gib_by_name.items():
        names = {name.format(layer) for layer in range(layers)}
        shapes |= {each: (round(gib * GIB / 2 / len(names) / 1024), 1024) for each in sorted(names)}
    return shapes


def attention(heads, kv_heads, layers, length=32768):
    return {
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "num_hidden_layers": layers,
        "head_dim": 128,
        "max_position_embeddings": length,
    }


def omni(folder, dtype="BF16", **config):
    """A Qwen2.5-Omni. The thinker has 16 GiB and 64 KiB a token, the talker 4 and 32, and the last stage 1."""
    thinker, talker = {"text_config": attention(16, 4, 32)}, attention(12, 4, 16)
    config = {"model_type": "qwen2_5_omni", "thinker_config": thinker, "talker_config": talker} | config
    write_json(folder / "config.json", config)
    sizes = {
        "thinker.model.layers.{}.mlp.up_proj.weight": 13,
        "thinker.model.embed_tokens.weight": 1,
        "thinker.visual.blocks.{}.mlp.weight": 1,
        "thinker.audio_tower.layers.{}.fc1.weight": 1,
        "talker.model.layers.{}.mlp.up_proj.weight": 3,
        "token2wav.code2wav_dit_model.proj.weight": 0.25,
        "token2wav.code2wav_bigvgan_model.conv.weight": 0.5,
    }
    write_tensors(folder / "model.safetensors", matrices(sizes), dtype)
    return folder


def diffusers(folder, class_name="QwenImageEditPipeline", heads=24, second_transformer=False):
    """Stored as float32. At 16 bits the transformer has 32 GiB, 8 of them in modulation, the encoder 12, the VAE 1."""
    transformer = {"transformer_blocks.{}.attn.to_q.weight": 24, "transformer_blocks.{}.img_mod.1.weight": 8}
    parts = {"transformer": transformer, "text_encoder": {"layers.{}.weight": 12}, "vae": {"conv.weight": 1}}
    parts |= {"transformer_2": transformer} if second_transformer else {}
    index = {"_class_name": class_name, "_diffusers_version": "0.36.0", "image_encoder": [None, None]}
    write_json(folder / "model_index.json", index | dict.fromkeys([*parts, "scheduler"], ("diffusers", "Some")))
    write_json(folder / "transformer" / "config.json", {"num_attention_heads": heads})
    for name, sizes in parts.items():
        write_tensors(folder / name / "model.safetensors", matrices(sizes), "F32")
    return folder


def minimax(folder):
    """The transformer has 50 GiB in 50 layers, the encoder 64 in 64 of which 50 are built, and the VAE 8 as float32."""
    parts = {
        "transformer": matrices({"blocks.{}.mlp.fc1.weight": 50}, layers=50),
        "text_encoder": matrices({"model.language_model.layers.{}.mlp.weight": 64, "lm_head.weight": 1}, layers=64),
        "video_vae": matrices({"conv.weight": 4}),
    }
    index = {"_class_name": "MiniMaxH3Pipeline"} | dict.fromkeys(parts, ("diffusers", "Some"))
    write_json(folder / "model_index.json", index)
    write_json(folder / "transformer" / "config.json", {"num_attention_heads": 56})
    for name, shapes in parts.items():
        write_tensors(folder / name / "model.safetensors", shapes)
    return folder


def unexamined(folder):
    """A MiniCPM-o. Its first stage has 16 GiB and 64 KiB a token, the second 1, and the last 0.5 in a pickle."""
    config = {"model_type": "minicpmo_4_5", "version": "4.5", "tts_config": attention(12, 4, 16, 4096)}
    write_json(folder / "config.json", config | attention(16, 4, 32))
    sizes = {"llm.model.layers.{}.mlp.weight": 15, "vpm.encoder.layers.{}.weight": 1, "tts.model.layers.{}.weight": 1}
    write_tensors(folder / "model.safetensors", matrices(sizes))
    (folder / "assets" / "token2wav").mkdir(parents=True)
    for name in ("flow.pt", "flow.ema.pt", "optimizer.pt"):
        with (folder / "assets" / "token2wav" / name).open("wb") as stream:
            stream.truncate(GIB // 2)
    return folder
