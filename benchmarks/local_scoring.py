"""Batched scoring on a shared prefix, against one forward pass for each option: python benchmarks/local_scoring.py"""

import time
from pathlib import Path

import torch

from council.engine.scoring import REPLY_START
from council.models.local.checkpoint import find_checkpoint
from council.models.local.job import Job
from council.models.local.model import LocalModel

QUESTION = (
    'Member 1 says "Carbon dioxide".\nMember 2 says "Nitrogen".\nMember 3 says "Water vapour".\nThey may be wrong.\n\n'
    "Which gas do green plants take in from the air in order to make their food?"
)
OPTIONS = ("Carbon dioxide", "Nitrogen", "Water vapour", "Carbon monoxide")


def one_pass_each(model: LocalModel, messages: list) -> list[float]:
    prompt, scores = model.encoded(messages).tokens, []
    with torch.inference_mode():
        for option in OPTIONS:
            ending = torch.tensor([model.ending(option)], device=prompt.device)
            inputs = prompt if model.seq2seq else torch.cat([prompt, ending], 1)
            labels = ending if model.seq2seq else torch.cat([torch.full_like(prompt, -100), ending], 1)
            scores.append(-model.network(input_ids=inputs, labels=labels).loss.item())
    return scores


if __name__ == "__main__":
    messages = [{"role": "user", "content": QUESTION}, REPLY_START]
    for name in ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct", "google/flan-t5-base"):
        model, plain, batched = LocalModel(find_checkpoint(name, Path())), [], []
        for _ in range(4):
            started = time.perf_counter()
            expected = one_pass_each(model, messages)
            plain.append(time.perf_counter() - started)
            scores = model.score([Job(model, messages, OPTIONS, 0, 0, 0, 0)])[0]
            batched.append(time.perf_counter() - started - plain[-1])
        gap = max(abs(a - b) for a, b in zip(scores, expected, strict=True))
        print(f"{name}: {min(plain) / min(batched):.1f} times as fast; scores differ by {gap:.0e}")
