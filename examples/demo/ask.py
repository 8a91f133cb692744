"""Usage: ask.py URL MODEL QUESTION. Prints a chat server's answer."""

import sys

import httpx

url, model, question = sys.argv[1:]
request = {"model": model, "messages": [{"role": "user", "content": question}]}
response = httpx.post(f"{url}/v1/chat/completions", json=request, timeout=120, trust_env=False)
print(response.raise_for_status().json()["choices"][0]["message"]["content"])
