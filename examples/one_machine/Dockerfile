# Build it from the repository's root: docker build -f examples/one_machine/Dockerfile -t omni-tts .
FROM vllm/vllm-omni:v0.30.0

RUN --mount=type=bind,target=/src python3 -m pip install --no-cache-dir /src

# The earlier logs, and what `apply` last brought in, have to outlive the container.
ENV OMNI_LAUNCH_HOME=/var/lib/omni-launch
VOLUME /var/lib/omni-launch

EXPOSE 8000
HEALTHCHECK --start-period=30m CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8081/serving"]

# In this form there is no shell in between, so the launcher gets the SIGTERM and drains.
ENTRYPOINT ["omni-launch", "serve", "--status-port", "8081", "--echo-logs"]
CMD ["Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"]
