services:
  tts:
    build:
      context: ../..
      dockerfile: examples/one_machine/Dockerfile
    command: [Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice, --layout, split]
    ports:
      - 127.0.0.1:8000:8000
    environment:
      - HF_TOKEN
      - VLLM_API_KEY
    volumes:
      - models:/root/.cache/huggingface
      - state:/var/lib/omni-launch
    shm_size: 8gb
    # Longer than --drain and --grace together. The default of 10 s would cut requests off.
    stop_grace_period: 60s
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

volumes:
  models:
  state:
