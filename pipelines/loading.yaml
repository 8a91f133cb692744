# What each stage loads. Written by hand from each class's `load_weights`, and held against the engine by
# tests/engine/probe/test_probe.py. omni_config/memory/loading.py describes the fields.

# For any other release the figures are estimates, and never give an error.
checked_against: [0.30.0, 0.32.0rc1]

# By pipeline and stage id.
stages:
  qwen3_tts:
    0:
      attention: talker_config
      parts:
        - {tensors: '^(talker|speaker_encoder)\.', whole: 'text_embedding|text_projection|code_predictor|^speaker_encoder', divided: true}
        - {folder: speech_tokenizer, tensors: '^encoder\.', whole: ., element_bytes: 2}
    1:
      attention: talker_config
      parts:
        - {folder: speech_tokenizer, tensors: '^decoder\.', whole: .}
  qwen3_omni_moe:
    0: &qwen3_thinker
      attention: thinker_config.text_config
      parts:
        - {tensors: '^thinker\.(?!visual|audio_tower)', whole: 'mlp\.gate\.', divided: true}
        - {tensors: '^thinker\.visual', modalities: [image, video], whole: _embed, divided: true}
        - {tensors: '^thinker\.audio_tower', modalities: [audio], whole: conv, divided: true}
    1:
      attention: talker_config.text_config
      parts:
        - {tensors: '^talker\.', whole: 'code_predictor|_projection\.|mlp\.gate\.', divided: true}
    2:
      attention: thinker_config.text_config
      parts:
        - {tensors: '^code2wav\.', whole: .}
  qwen3_omni_moe_thinker_only:
    0: *qwen3_thinker
  qwen2_5_omni:
    0: &qwen2_thinker
      attention: thinker_config.text_config
      parts:
        - {tensors: '^thinker\.(?!visual|audio_tower)', divided: true}
        - {tensors: '^thinker\.visual', modalities: [image, video], divided: true}
        - {tensors: '^thinker\.audio_tower', modalities: [audio], whole: .}
    1:
      attention: talker_config
      parts:
        - {tensors: '^talker\.|^thinker\.model\.embed_tokens', whole: ^thinker, divided: true}
    2:
      attention: thinker_config.text_config
      parts:
        # The published configs build this half as float32.
        - {tensors: '^token2wav\.code2wav_dit_model', whole: ., element_bytes: 4}
        - {tensors: '^token2wav\.(?!code2wav_dit_model)', whole: .}
  qwen2_5_omni_thinker_only:
    0: *qwen2_thinker
  voxcpm2:
    0:
      attention: lm_config
      more_layers: residual_lm_num_layers
      parts:
        - {whole: '^(?!base_lm|residual_lm)'}
        - {pickle: audiovae.pth}
  cosyvoice3:
    0:
      constants: {num_hidden_layers: 24, num_attention_heads: 14, num_key_value_heads: 2, head_dim: 64}
      parts:
        - {pickle: llm.pt, element_bytes: 2}
    1:
      parts:
        - {pickle: flow.pt}
        - {pickle: hift.pt}
  fish_qwen3_omni:
    0:
      attention: text_config
      parts:
        - {tensors: '^(text_model|audio_decoder)\.'}
    1:
      parts:
        - {pickle: codec.pth}
  bagel: &bagel
    0:
      attention: llm_config
      parts:
        - {file: ema, tensors: '^(?!llm2vae|vit_|connector)', whole: '^(?!language_model)', divided: true}
        - {file: ema, tensors: '^(vit_|connector)', modalities: [image], whole: vit_pos_embed|patch_embedding, divided: true}
        - {file: ae, tensors: '^encoder\.', whole: .}
    1: &bagel_dit
      class_name: BagelPipeline
      attention: llm_config
      parts:
        - {file: ema, tensors: ^language_model, role: transformer}
        - {file: ema, tensors: '^(?!language_model)'}
        - {file: ae, whole: .}
  bagel_think: *bagel
  bagel_single_stage:
    0: *bagel_dit
  glm_image:
    0:
      attention: text_config
      parts:
        - {folder: vision_language_encoder, tensors: '^(?!model\.vqmodel)', whole: 'visual\.(embeddings|patch_embed)', divided: true}
        - {folder: vision_language_encoder, tensors: '^model\.vqmodel', whole: ., optional: true}
    1:
      parts:
        - {folder: transformer, role: transformer}
        - {folder: text_encoder, role: encoder, whole: .}
        - {folder: vae, whole: .}

# By diffusion class and folder of model_index.json, what classes/RELEASE.json cannot say. A folder that neither names
# counts in estimates only, unless it is the transformer.
classes:
  WanPipeline: &wan
    transformer: {left_out_by: {boundary_ratio: 1.0}}
    transformer_2: {left_out_by: {boundary_ratio: 0.0}}
  WanDMDPipeline: *wan
  WanT2VDMD2Pipeline: *wan
  WanVACEPipeline: *wan
  # From the class's source. Two peaks in upstream's recipe for the RTX PRO 5000 differ by what this says, within 2%.
  MiniMaxH3Pipeline:
    transformer: {divided: true}
    text_encoder:
      tensors: '^(?!lm_head)'
      most_layers: 50
      has_own_group: true
      divided: true
      whole: 'visual\.'
      quantized: 'language_model\.layers\.N\.'
      certain: false
    video_vae: &float32 {whole: ., element_bytes: 4, certain: false}
    audio_vae: *float32

# The most that a peak was measured above the weights, where that is far more than for other classes.
ample_gib:
  MiniMaxH3Pipeline: 13.7

# The folders that a class loads for each `task_type`, from a checkpoint that holds several whole pipelines.
partitions:
  MiniMaxH3Pipeline: {auto: [FL2VA, Ref2VA], t2va: [FL2VA], fl2va: [FL2VA], ref2va: [Ref2VA]}
