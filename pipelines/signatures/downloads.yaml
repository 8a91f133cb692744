# Getting a model from the hub. docs/diagnose.md describes the format.

gated-model:
  rule: download-failed
  says:
    Cannot access gated repo: huggingface_hub
    You are trying to access a gated repo: transformers/utils/hub.py
    "Access to model '{}' is restricted": vllm_omni
  raises: [GatedRepoError]
  example: "huggingface_hub.errors.GatedRepoError: 401 Client Error."
  report: https://github.com/vllm-project/vllm-omni/pull/1616
  message: the hub refused {model}, or a model that it loads, because it is gated
  help: >-
    accept the licence on the model's page, and give the server a token of that account in `HF_TOKEN` or by
    `hf auth login`
  advice: gated

revision-not-found:
  rule: download-failed
  says: {is not a valid git identifier: transformers/utils/hub.py}
  raises: [RevisionNotFoundError]
  example: "huggingface_hub.errors.RevisionNotFoundError: 404 Client Error."
  message: "{model} has no such revision on the hub"
  help: correct `--revision`, which must be a branch, a tag or a commit

folder-taken-for-a-hub-id:
  rule: unknown-model
  says:
    Repo id must be in the form: huggingface_hub
    Repo id must use alphanumeric chars: huggingface_hub
  example: "huggingface_hub.errors.HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/models/tts'."
  message: the path of {model} does not exist where the server runs, so it was taken for a hub id
  help: correct the path; in a container, check that the volume is mounted there

offline-and-not-cached:
  rule: download-failed
  says:
    outgoing traffic has been disabled: huggingface_hub
    offline mode is enabled: huggingface_hub
  raises: [OfflineModeIsEnabled]
  example: "huggingface_hub.errors.OfflineModeIsEnabled: Cannot reach the hub: offline mode is enabled."
  message: "`HF_HUB_OFFLINE` forbids downloads, and a file that {model} needs is not in the cache"
  help: download it first with `hf download`, check that `HF_HOME` is the mounted cache, or unset `HF_HUB_OFFLINE`

model-not-found:
  rule: unknown-model
  says:
    Repository not found for: vllm_omni
    Repository Not Found for url: huggingface_hub
    is not a local folder and is not a valid model identifier: transformers/utils/hub.py
    Invalid repository ID or local directory specified: vllm
  raises: [RepositoryNotFoundError]
  example: "ValueError: Repository not found for 'Qwen/Qwen3-TTS'. Please check the model name or path."
  message: "{model} is neither a local folder with a config nor a repository that the hub shows"
  help: check the spelling of the model's name or path; a private repository needs a token in `HF_TOKEN`

rate-limited:
  rule: download-failed
  says:
    429 Too Many Requests: HTTP
    429 Client Error: HTTP
    HTTP Error 429: HTTP
  example: "huggingface_hub.errors.HfHubHTTPError: 429 Too Many Requests: you have reached your 'api' rate limit."
  message: the hub's rate limit turned its requests down (429)
  help: >-
    set `HF_TOKEN` for a higher limit, or download the model once and start with `HF_HUB_OFFLINE=1`
  explains: &slow-starts [start-timed-out, stage-timed-out, hub-unreachable, stopped-while-starting]
  may_pass: true
  is_retried: true

certificate-refused:
  rule: download-failed
  says: {CERTIFICATE_VERIFY_FAILED: OpenSSL}
  example: "httpx.ConnectError: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: self-signed certificate"
  message: a download failed because the server's TLS certificate is not trusted, as behind a proxy that inspects traffic
  help: name your network's CA bundle in `SSL_CERT_FILE` and `REQUESTS_CA_BUNDLE`, or start with `HF_HUB_OFFLINE=1`
  explains: *slow-starts

hub-retries:
  role: clue
  rule: download-failed
  says:
    thrown while requesting: huggingface_hub
    Error while downloading from: huggingface_hub
  example: "'timed out' thrown while requesting HEAD https://huggingface.co/Qwen/Qwen3-Omni-30B-A3B-Instruct"
  report: https://github.com/vllm-project/vllm-omni/issues/2616
  message: it could not reach the hub, and spent its time on retries
  help: &reach-the-hub >-
    check the network, `HTTPS_PROXY` and `HF_ENDPOINT`, or download the model first and start with `HF_HUB_OFFLINE=1`
  explains: *slow-starts
  may_pass: true
  is_retried: true

hub-unreachable:
  rule: download-failed
  says:
    We couldn't connect to: transformers/utils/hub.py
    An error happened while trying to locate the file: huggingface_hub
    Max retries exceeded with url: urllib3
    CAS service error: hf_xet
  raises: [LocalEntryNotFoundError, ConnectError, ConnectTimeout, ReadTimeout, ProxyError]
  example: "huggingface_hub.errors.LocalEntryNotFoundError: An error happened while trying to locate the file on the Hub"
  message: it could not reach the hub for a file that is not in the cache
  help: *reach-the-hub
  only_at_start: true
  is_vague: true
  may_pass: true

token-refused:
  rule: download-failed
  says:
    401 Unauthorized: HTTP
    401 Client Error: HTTP
    403 Forbidden: HTTP
    Invalid user token: huggingface_hub
  example: "huggingface_hub.errors.HfHubHTTPError: 401 Client Error: Unauthorized"
  message: the hub refused the request for {model}
  help: set `HF_TOKEN` to a token that has not expired and may read the model
  only_at_start: true
  is_vague: true
