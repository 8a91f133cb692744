# Hub ids that resolve without a network. The first pattern that matches wins; letter case does not matter.
# `pipeline` is a registry key. `diffusion_class` is the `_class_name` in the checkpoint's model_index.json.
Qwen/Qwen3-Omni-30B-A3B-Instruct: {pipeline: qwen3_omni_moe}
Qwen/Qwen3-Omni-30B-A3B-Thinking: {pipeline: qwen3_omni_moe_thinker_only}
Qwen/Qwen3-Omni-30B-A3B-Captioner: {pipeline: qwen3_omni_moe_thinker_only}
Qwen/Qwen2.5-Omni-[37]B: {pipeline: qwen2_5_omni}
Qwen/Qwen3-TTS-12Hz-*B-*: {pipeline: qwen3_tts}
Qwen/Qwen-Image: {diffusion_class: QwenImagePipeline}
Qwen/Qwen-Image-Edit: {diffusion_class: QwenImageEditPipeline}
Qwen/Qwen-Image-Edit-2509: {diffusion_class: QwenImageEditPlusPipeline}
Tongyi-MAI/Z-Image-Turbo: {diffusion_class: ZImagePipeline}
black-forest-labs/FLUX.1-dev: {diffusion_class: FluxPipeline}
black-forest-labs/FLUX.1-schnell: {diffusion_class: FluxPipeline}
stabilityai/stable-diffusion-3.5-medium: {diffusion_class: StableDiffusion3Pipeline}
stabilityai/stable-diffusion-3.5-large: {diffusion_class: StableDiffusion3Pipeline}
ByteDance-Seed/BAGEL-7B-MoT: {pipeline: bagel}
bytedance-research/Lance: {pipeline: lance}
bosonai/higgs-audio-v2-generation-3B-base: {pipeline: higgs_audio_v2}
fishaudio/s2-pro: {pipeline: fish_qwen3_omni}
inclusionAI/Ming-flash-omni-2.0: {pipeline: ming_flash_omni}
k2-fsa/OmniVoice: {pipeline: omnivoice}
nvidia/GR00T-N1.7-3B: {pipeline: Gr00tN1d7}
openbmb/MiniCPM-o-4_5: {pipeline: minicpmo_4_5}
tencent/HunyuanImage-3.0: {pipeline: hunyuan_image_3_moe}
zai-org/GLM-TTS: {pipeline: glm_tts}
HuggingFaceTB/SmolLM2-135M-Instruct: {pipeline: causal_lm}
