# What the rules need to know of well-known models, so that they work without a network.
# The sizes follow from the models' published configs, and have not been compared with the files on the hub.
# docs/figures.md says which published figures confirm them.
#
# `configs` holds the keys that are read from each JSON file. `weights` holds, by folder or file, [elements, layers]; one
# tensor's name stands for all that loading.yaml treats alike. `files` holds the bytes of weights without a header.

- models: [Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice]
  configs: &qwen3_tts
    config.json:
      talker_config:
        num_attention_heads: 16
        num_key_value_heads: 8
        head_dim: 128
        num_hidden_layers: 28
        max_position_embeddings: 32768
  weights:
    .: &small_talker
      talker.model.text_embedding.weight: [459029760]
      talker.codec_head.weight: [6292480]
      talker.model.layers.N.mlp.down_proj.weight: [440466432, 28]
    speech_tokenizer: &speech_tokenizer
      decoder.decoder.N.block.N.conv.weight: [114323137]
      encoder.quantizer.acoustic_residual_vector_quantizer.layers.N.codebook.embed_sum: [56234304]

- models: [Qwen/Qwen3-TTS-12Hz-0.6B-Base]
  configs: *qwen3_tts
  weights:
    .: {<<: *small_talker, speaker_encoder.fc.weight: [8850000]}
    speech_tokenizer: *speech_tokenizer

- models: [Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice, Qwen/Qwen3-TTS-12Hz-1.7B-VoiceDesign]
  configs: *qwen3_tts
  weights:
    .: &large_talker
      talker.model.text_embedding.weight: [494683392]
      talker.codec_head.weight: [12584960]
      talker.model.layers.N.mlp.down_proj.weight: [1409408000, 28]
    speech_tokenizer: *speech_tokenizer

- models: [Qwen/Qwen3-TTS-12Hz-1.7B-Base]
  configs: *qwen3_tts
  weights:
    .: {<<: *large_talker, speaker_encoder.fc.weight: [12000000]}
    speech_tokenizer: *speech_tokenizer

- models: [Qwen/Qwen3-Omni-30B-A3B-Instruct]
  configs:
    config.json:
      thinker_config:
        text_config:
          num_attention_heads: 32
          num_key_value_heads: 4
          head_dim: 128
          num_hidden_layers: 48
          max_position_embeddings: 65536
      talker_config:
        text_config:
          num_attention_heads: 16
          num_key_value_heads: 2
          head_dim: 128
          num_hidden_layers: 20
          max_position_embeddings: 65536
  weights:
    .:
      code2wav.code_embedding.weight: [216016577]
      talker.code_predictor.lm_head.N.weight: [156780800]
      talker.codec_head.weight: [6292480]
      talker.model.layers.N.self_attn.o_proj.weight: [141624320, 20]
      talker.model.layers.N.mlp.experts.gate_up_proj: [3019898880, 20]
      thinker.audio_tower.conv_out.weight: [13983360]
      thinker.audio_tower.layers.N.fc1.weight: [629678080, 32]
      thinker.audio_tower.proj2.weight: [4265728]
      thinker.lm_head.weight: [622856192]
      thinker.model.layers.N.self_attn.o_proj.weight: [906178560, 48]
      thinker.model.layers.N.mlp.experts.gate_up_proj: [28991029248, 48]
      thinker.model.layers.N.mlp.gate.weight: [12582912]
      thinker.visual.blocks.N.mlp.linear_fc1.weight: [411466608, 27]
      thinker.visual.merger_list.N.mlp.N.weight: [122739968]
      thinker.visual.pos_embed.weight: [4424832]

- models: [Qwen/Qwen2.5-Omni-7B]
  configs:
    config.json:
      thinker_config:
        text_config:
          num_attention_heads: 28
          num_key_value_heads: 4
          num_hidden_layers: 28
          max_position_embeddings: 32768
          head_dim: 128
      talker_config:
        num_attention_heads: 12
        num_key_value_heads: 4
        head_dim: 128
        num_hidden_layers: 24
        max_position_embeddings: 32768
  weights:
    .:
      talker.model.embed_tokens.weight: [41060096]
      talker.model.layers.N.mlp.down_proj.weight: [1310300160, 24]
      thinker.audio_tower.layers.N.fc1.weight: [639647232]
      thinker.lm_head.weight: [545000960]
      thinker.model.embed_tokens.weight: [544997376]
      thinker.model.layers.N.mlp.down_proj.weight: [6525618176, 28]
      thinker.visual.blocks.N.mlp.down_proj.weight: [630470400, 32]
      thinker.visual.merger.mlp.N.weight: [46079744]
      token2wav.code2wav_bigvgan_model.resblocks.N.convs1.N.weight: [115443504]
      token2wav.code2wav_dit_model.transformer_blocks.N.attn_norm.linear.weight: [333607760]

- models: [Qwen/Qwen2.5-Omni-3B]
  configs:
    config.json:
      thinker_config:
        text_config:
          num_attention_heads: 16
          num_key_value_heads: 2
          num_hidden_layers: 36
          max_position_embeddings: 32768
          head_dim: 128
      talker_config:
        num_attention_heads: 14
        num_key_value_heads: 2
        head_dim: 64
        num_hidden_layers: 24
        max_position_embeddings: 32768
  weights:
    .:
      talker.model.embed_tokens.weight: [26707712]
      talker.model.layers.N.mlp.down_proj.weight: [357897216, 24]
      thinker.audio_tower.layers.N.fc1.weight: [637676544]
      thinker.lm_head.weight: [311166976]
      thinker.model.embed_tokens.weight: [311164928]
      thinker.model.layers.N.mlp.down_proj.weight: [2774771712, 36]
      thinker.visual.blocks.N.mlp.down_proj.weight: [630470400, 32]
      thinker.visual.merger.mlp.N.weight: [38213888]
      token2wav.code2wav_bigvgan_model.resblocks.N.convs1.N.weight: [115443504]
      token2wav.code2wav_dit_model.transformer_blocks.N.attn_norm.linear.weight: [333607760]

- models: [ByteDance-Seed/BAGEL-7B-MoT]
  configs:
    config.json:
      llm_config:
        num_attention_heads: 28
        num_key_value_heads: 4
        num_hidden_layers: 28
        max_position_embeddings: 32768
        head_dim: 128
  weights:
    ema:
      connector.fc2.weight: [22625792]
      language_model.lm_head.weight: [1090001920]
      language_model.model.layers.N.mlp.down_proj.weight: [13051250688, 28]
      latent_pos_embed.pos_embed: [28682752]
      llm2vae.weight: [229440]
      vit_pos_embed.pos_embed: [18240128]
      vit_model.vision_model.encoder.layers.N.mlp.fc1.weight: [396107296, 26]
    ae: {decoder.conv_in.weight: [49545475], encoder.conv_in.weight: [34274208]}

- models: [openbmb/VoxCPM2]
  configs:
    config.json:
      residual_lm_num_layers: 8
      lm_config:
        num_attention_heads: 16
        num_key_value_heads: 2
        num_hidden_layers: 28
        max_position_embeddings: 32768
        head_dim: 128
  weights:
    .: {base_lm.layers.N.mlp.down_proj.weight: [2290040232]}
  files: {audiovae.pth: 376951122}

- models: [FunAudioLLM/Fun-CosyVoice3-0.5B-2512]
  files: {llm.pt: 2024669519, flow.pt: 1329116148, hift.pt: 83202622}

- models: [Qwen/Qwen-Image, Qwen/Qwen-Image-2512]
  configs:
    model_index.json:
      transformer: [diffusers, QwenImageTransformer2DModel]
      text_encoder: [transformers, Qwen2_5_VLForConditionalGeneration]
      vae: [diffusers, AutoencoderKLQwenImage]
    transformer/config.json: {num_attention_heads: 24}
  weights:
    transformer:
      norm_out.linear.weight: [40523328]
      transformer_blocks.N.img_mlp.net.N.proj.weight: [13592893440, 60]
      transformer_blocks.N.img_mod.N.weight: [6796984320, 60]
    text_encoder: {model.language_model.layers.N.mlp.down_proj.weight: [7615616512]}
    vae: {decoder.up_blocks.N.resnets.N.conv2.weight: [126892531]}

- models: [Qwen/Qwen-Image-Edit, Qwen/Qwen-Image-Edit-2509, Qwen/Qwen-Image-Edit-2511, Qwen/Qwen-Image-Layered]
  configs:
    model_index.json:
      transformer: [diffusers, QwenImageTransformer2DModel]
      text_encoder: [transformers, Qwen2_5_VLForConditionalGeneration]
      vae: [diffusers, AutoencoderKLQwenImage]
    transformer/config.json: {num_attention_heads: 24}
  weights:
    transformer:
      norm_out.linear.weight: [40523328]
      transformer_blocks.N.img_mlp.net.N.proj.weight: [13592893440, 60]
      transformer_blocks.N.img_mod.N.weight: [6796984320, 60]
    text_encoder: {model.language_model.layers.N.mlp.down_proj.weight: [8292166656]}
    vae: {decoder.up_blocks.N.resnets.N.conv2.weight: [126892531]}

- models: [Tongyi-MAI/Z-Image-Turbo]
  configs:
    model_index.json:
      transformer: [diffusers, ZImageTransformer2DModel]
      text_encoder: [transformers, Qwen3ForCausalLM]
      vae: [diffusers, AutoencoderKL]
    transformer/config.json: {n_heads: 30}
  weights:
    transformer:
      all_final_layer.2-1.adaLN_modulation.N.weight: [986880]
      cap_embedder.N.weight: [10865472]
      context_refiner.N.feed_forward.w1.weight: [707851264, 2]
      layers.N.adaLN_modulation.N.weight: [118425600, 30]
      layers.N.feed_forward.w1.weight: [5308884480, 30]
      noise_refiner.N.adaLN_modulation.N.weight: [7895040, 2]
    text_encoder:
      model.embed_tokens.weight: [388958720]
      model.layers.N.mlp.down_proj.weight: [3633509376, 36]
    vae: {decoder.up_blocks.N.resnets.N.conv1.weight: [83819683]}

- models: [black-forest-labs/FLUX.1-dev, black-forest-labs/FLUX.1-Kontext-dev, black-forest-labs/FLUX.1-schnell]
  configs:
    model_index.json:
      transformer: [diffusers, FluxTransformer2DModel]
      text_encoder: [transformers, CLIPTextModel]
      text_encoder_2: [transformers, T5EncoderModel]
      vae: [diffusers, AutoencoderKL]
    transformer/config.json: {num_attention_heads: 24}
  weights:
    transformer:
      context_embedder.weight: [35014720]
      norm_out.linear.weight: [18880512]
      single_transformer_blocks.N.attn.to_k.weight: [1076198912, 38]
      single_transformer_blocks.N.proj_out.weight: [4304289792, 38]
      transformer_blocks.N.ff.net.N.proj.weight: [4304416256, 19]
      transformer_blocks.N.norm1.linear.weight: [2152378368, 19]
    text_encoder: {embeddings.token_embedding.weight: [123060480]}
    text_encoder_2:
      encoder.block.N.layer.N.DenseReluDense.wi_0.weight: [4630708224, 24]
      encoder.block.N.layer.N.SelfAttention.relative_attention_bias.weight: [2048, 1]
      shared.weight: [131600384]
    vae: {decoder.up_blocks.N.resnets.N.conv1.weight: [83819683]}

- models: [black-forest-labs/FLUX.2-klein-4B]
  configs:
    model_index.json:
      transformer: [diffusers, Flux2Transformer2DModel]
      text_encoder: [transformers, Qwen3ForCausalLM]
      vae: [diffusers, AutoencoderKLFlux2]
    transformer/config.json: {num_attention_heads: 24}
  weights:
    transformer:
      context_embedder.weight: [53477376]
      double_stream_modulation_img.linear.weight: [141557760]
      single_transformer_blocks.N.attn.to_qkv_mlp_proj.weight: [2453672960, 20]
      transformer_blocks.N.ff.linear_in.weight: [1226836480, 5]
    text_encoder: {model.layers.N.mlp.down_proj.weight: [4022468096]}
    vae: {decoder.up_blocks.N.resnets.N.conv1.weight: [84046372]}

- models: [black-forest-labs/FLUX.2-klein-9B]
  configs:
    model_index.json:
      transformer: [diffusers, Flux2Transformer2DModel]
      text_encoder: [transformers, Qwen3ForCausalLM]
      vae: [diffusers, AutoencoderKLFlux2]
    transformer/config.json: {num_attention_heads: 32}
  weights:
    transformer:
      context_embedder.weight: [102760448]
      double_stream_modulation_img.linear.weight: [251658240]
      single_transformer_blocks.N.attn.to_qkv_mlp_proj.weight: [5234497536, 24]
      transformer_blocks.N.ff.linear_in.weight: [3489665024, 8]
    text_encoder: {model.layers.N.mlp.down_proj.weight: [8190735360]}
    vae: {decoder.up_blocks.N.resnets.N.conv1.weight: [84046372]}

- models: [Wan-AI/Wan2.1-T2V-1.3B-Diffusers]
  configs:
    model_index.json:
      transformer: [diffusers, WanTransformer3DModel]
      text_encoder: [transformers, UMT5EncoderModel]
      vae: [diffusers, AutoencoderKLWan]
    transformer/config.json: {num_attention_heads: 12}
  weights:
    transformer:
      blocks.N.ffn.net.N.proj.weight: [1393221120, 30]
      condition_embedder.time_proj.weight: [25775680]
    text_encoder: &umt5
      shared.weight: [1050152960]
      encoder.block.N.layer.N.DenseReluDense.wi_0.weight: [4630757376, 24]
    vae: {decoder.up_blocks.N.resnets.N.conv2.weight: [126892531]}

- models: [Wan-AI/Wan2.2-TI2V-5B-Diffusers]
  configs:
    model_index.json:
      transformer: [diffusers, WanTransformer3DModel]
      text_encoder: [transformers, UMT5EncoderModel]
      vae: [diffusers, AutoencoderKLWan]
    transformer/config.json: {num_attention_heads: 24}
  weights:
    transformer:
      blocks.N.ffn.net.N.proj.weight: [4909701120, 30]
      condition_embedder.time_proj.weight: [90086592]
    text_encoder: *umt5
    vae: {decoder.up_blocks.N.resnets.N.conv1.weight: [704688668]}

- models: [Wan-AI/Wan2.2-T2V-A14B-Diffusers, Wan-AI/Wan2.2-I2V-A14B-Diffusers]
  configs:
    model_index.json:
      transformer: [diffusers, WanTransformer3DModel]
      transformer_2: [diffusers, WanTransformer3DModel]
      text_encoder: [transformers, UMT5EncoderModel]
      vae: [diffusers, AutoencoderKLWan]
    transformer/config.json: {num_attention_heads: 40}
  weights:
    transformer:
      blocks.N.ffn.net.N.proj.weight: [14055772160, 40]
      condition_embedder.time_proj.weight: [232719424]
    transformer_2:
      blocks.N.ffn.net.N.proj.weight: [14055772160, 40]
      condition_embedder.time_proj.weight: [232719424]
    text_encoder: *umt5
    vae: {decoder.up_blocks.N.resnets.N.conv2.weight: [126892531]}

- models: [MiniMaxAI/MiniMax-H3]
  configs:
    FL2VA/model_index.json: &minimax_h3
      transformer: [diffusers, MiniMaxH3DiTModel]
      text_encoder: [transformers, Qwen3VLForConditionalGeneration]
      video_vae: [diffusers, MiniMaxH3VideoVAE]
      audio_vae: [diffusers, MiniMaxH3AudioVAE]
    Ref2VA/model_index.json: *minimax_h3
    transformer/config.json: {num_attention_heads: 56}
  weights:
    FL2VA/transformer: &h3_transformer
      blocks.N.mlp.fc1.weight: [32273203200, 50]
      token_refiner.blocks.N.mlp.fc1.weight: [770703360, 2]
    FL2VA/text_encoder: &h3_encoder
      model.language_model.embed_tokens.weight: [777912320]
      model.language_model.layers.N.mlp.down_proj.weight: [31206293504, 64]
      model.visual.blocks.N.mlp.linear_fc1.weight: [595000000, 27]
    FL2VA/video_vae: &h3_video {decoder.conv_in.weight: [2605000000]}
    FL2VA/audio_vae: &h3_audio {decoder.conv_in.weight: [152000000]}
    Ref2VA/transformer: *h3_transformer
    Ref2VA/text_encoder: *h3_encoder
    Ref2VA/video_vae: *h3_video
    Ref2VA/audio_vae: *h3_audio
