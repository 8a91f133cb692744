"""Chat models on the CPU platform, against transformers."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests.engine.deployment import deployment
from tests.engine.models import CHAT_MODEL, chat_model, tiny

CHAT = "/v1/chat/completions"
SHIPPED_ENTRY = Path(__file__).parents[3] / "pipelines" / "cpu" / "causal_lm.yaml"
# Sent at once, with a small token budget: batching, chunked prefill and the prefix cache all take part.
QUESTIONS = ["What is the capital of France?", "Count from one to ten.", "Say why the sky is blue, " * 8]
SMALL_BATCHES = ["--max-num-batched-tokens", 48, "--max-num-seqs", 2, "--enable-chunked-prefill"]
NEW_TOKENS = 20


def ask(served, question, **options):
    body = {"messages": [{"role": "user", "content": question}], "max_tokens": NEW_TOKENS, **options}
    response = served.post(CHAT, body)
    assert response.status_code == 200, response.text
    return response.json()


def assert_greedy_tokens_match(served, folder):
    import torch
    from transformers import AutoModelForCausalLM

    with ThreadPoolExecutor(len(QUESTIONS)) as clients:
        answers = list(clients.map(lambda text: ask(served, text, temperature=0, return_token_ids=True), QUESTIONS))
    reference = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for answer in answers:
        prompt = answer["prompt_token_ids"]
        expected = reference.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=NEW_TOKENS)
        assert answer["choices"][0]["token_ids"] == expected[0, len(prompt) :].tolist()


def random_model(folder, model_type, **settings):
    """The tiny text checkpoint's tokenizer and sizes, with another architecture."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    llama = AutoConfig.from_pretrained(tiny("text")).to_dict()
    kept = ["vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "head_dim"]
    kept += ["num_key_value_heads", "max_position_embeddings", "initializer_range", "bos_token_id", "eos_token_id"]
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **{name: llama[name] for name in kept}, **settings)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny("text")).save_pretrained(folder)
    return folder


class TestRealModel:
    @pytest.fixture(scope="class")
    @classmethod
    def served(cls):
        chat_model()
        with deployment(CHAT_MODEL, "--dtype", "float32", *SMALL_BATCHES, env={"HF_HUB_OFFLINE": "1"}) as served:
            yield served

    def test_it_answers_with_no_deploy_file(self, served):
        assert "Paris" in ask(served, QUESTIONS[0], temperature=0)["choices"][0]["message"]["content"]

    def test_greedy_tokens_equal_those_of_transformers(self, served):
        assert_greedy_tokens_match(served, chat_model())

    def test_sampling_follows_the_seed(self, served):
        options = {"temperature": 1.5, "top_p": 0.95, "top_k": 40, "presence_penalty": 0.5, "max_tokens": 10}
        first, again, other = (
            ask(served, "Tell me a story.", seed=seed, **options)["choices"][0]["message"] for seed in (1, 1, 2)
        )
        assert first == again != other


def test_a_users_entry_serves_a_model_with_a_sliding_window(tmp_path):
    entry = yaml.safe_load(SHIPPED_ENTRY.read_text())
    entry |= {"model_type": "mine", "hf_architectures": [], "endpoint_restrictions": [{"capability": "COMPLETIONS"}]}
    (tmp_path / "entries").mkdir()
    (tmp_path / "entries" / "mine.yaml").write_text(yaml.safe_dump(entry))
    (tmp_path / "deploy.yaml").write_text("pipeline: mine\n")
    model = random_model(tmp_path / "model", "mistral", sliding_window=24)
    flags = ["--pipelines", tmp_path / "entries", "--deploy-config", tmp_path / "deploy.yaml", "--dtype", "float32"]
    with deployment(model, *flags, *SMALL_BATCHES, "--no-enable-prefix-caching") as served:
        assert_greedy_tokens_match(served, model)
        assert "does not serve this endpoint" in served.post("/v1/completions", {"prompt": "Hello"}).text


def test_a_model_that_needs_more_of_attention_is_refused(tmp_path):
    (tmp_path / "deploy.yaml").write_text("pipeline: causal_lm\n")
    model = random_model(tmp_path / "model", "gemma2", attn_logit_softcapping=50.0)
    with deployment(model, "--deploy-config", tmp_path / "deploy.yaml", wait=False) as served:
        served.wait_state("failed")
        assert served.process.wait(timeout=90) == 1
        cause = served.output().partition("The cause: ")[2]
        assert "The CPU platform lacks what this stage needs: soft-capped attention scores" in cause
