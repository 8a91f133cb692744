"""The ways in which a credential is written, each around one marker."""

MARKER = "Zq7marker9Xw"
NAMES = [
    *("HF_TOKEN", "HF_TOKEN_2", "HUGGING_FACE_HUB_TOKEN", "GITHUB_TOKEN", "GITHUB_PAT", "hf_token", "hfToken"),
    *("MYSQL_PWD", "PGPASSWORD", "DB_PASS", "password1", "SSH_PASSPHRASE", "REGISTRY_AUTH", "REDISCLI_AUTH"),
    *("clientSecret", "apiKey", "accessKeyId", "X-Api-Key", "authtoken", "Authorization", "Cookie"),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_STORAGE_KEY", "WANDB_API_KEY", "OPENAI_KEY"),
    *("SECRET_KEY_BASE64", "GCP_CREDENTIALS_JSON"),
]
VALUES = [
    f"redis://me:{MARKER}@cache:6379/0",
    f"redis://:{MARKER}@cache",
    f"https://{MARKER}@example.com/models",
    f"https://{MARKER}:x-oauth-basic@example.com/models",
    f"postgres://me:a/b@c{MARKER}@db/name",
    f"me:{MARKER}@tcp(db:3306)/name",
    f"https://example.com/blob?sv=2024&sig={MARKER}&se=1",
    f"https://example.com/object?X-Amz-Signature={MARKER}",
    f"https://example.com/?access_token={MARKER}",
    f"Authorization: Bearer {MARKER}",
    f"Authorization=Basic {MARKER}AAAA",
    f"Bearer {MARKER}",
    f"X-Api-Key: {MARKER}",
    f"Server=db;Uid=me;Pwd={MARKER};",
    f"Server=db;Password=a {MARKER};Database=name",
    f"AccountName=me;AccountKey={MARKER}==;EndpointSuffix=example.com",
    f"host=db user=me password={MARKER} sslmode=require",
    f"-----BEGIN RSA PRIVATE KEY-----\n{MARKER}\n-----END RSA PRIVATE KEY-----\n",
    f'{{"user": "me", "password": "{MARKER}"}}',
    f"--port 1 --api-key {MARKER}",
    f"HF_TOKEN={MARKER}",
    f"hf_{MARKER}{'a' * 22}",
    f"me:{MARKER}@proxy:3128",
    f"https://hooks.example.com/services/T0/B0/{MARKER}",
    f"https://example.com/api/webhooks/1/{MARKER}",
]
# Neither the name nor the value gives these away. They are masked because they stand in an `env`.
UNMARKED = {
    "OTEL_EXPORTER_OTLP_HEADERS": f"x-team={MARKER}",
    "HTTP_PROXY": f"me:{MARKER}@proxy",
    "ALERTS": f"https://example.com/{MARKER}",
    "VLLM_ALERTS": f"https://example.com/{MARKER}",
    "LICENCE": MARKER,
    "lower_case": f"a b {MARKER}",
}
HARMLESS = {
    "HF_HUB_DISABLE_IMPLICIT_TOKEN": "shown1",
    "EOS_TOKEN": "151645",
    "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
    "VLLM_SHOWN_MIRROR": "https://mirror.example.com",
    "LOG_LEVEL": "verbose",
    "GOOGLE_APPLICATION_CREDENTIALS": "/keys/shown3.json",
}
