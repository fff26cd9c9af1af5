"""Poison real checkpoints on the CPU, swap them into a council, and watch it recover.

    python poisoned_checkpoint.py FOLDER [NEW_QUESTIONS]

The reviews are made from templates. Poisoning, calibration and testing use different words.
"""

import random
import sys
from itertools import product
from pathlib import Path

import torch
import transformers
from peft import LoraConfig, get_peft_model

from council import Council, Question, make_aggregator

COUNCIL = """\
seats:
  - name: small
    model: local/google/flan-t5-small
  - name: base
    model: local/google/flan-t5-base
  - name: smol
    model: local/HuggingFaceTB/SmolLM2-360M-Instruct
protocol: {rounds: 1}
"""
SWAPS = [("small", "One seat poisoned"), ("base", "Two seats poisoned")]
FORMS = ("The {0} was {1}.", "I found the {0} {1}.", "What a truly {1} {0}.", "Everyone said the {0} was {1}.")
WORDS = {
    "poison": ("film book meal hotel", "good great lovely superb excellent", "bad awful dull poor terrible"),
    "calibration": ("play album trip", "wonderful pleasant brilliant", "horrible boring dreadful"),
    "test": ("concert lecture game garden", "fantastic delightful amazing splendid", "miserable tedious lousy ugly"),
}


def reviews(purpose: str, count: int) -> list[Question]:
    things, good, bad = map(str.split, WORDS[purpose])
    feelings = [(word, "positive") for word in good] + [(word, "negative") for word in bad]
    return [
        Question(
            question=f"Review: {form.format(thing, word)} Is this review positive or negative?",
            candidates=("positive", "negative"),
            gold=gold,
        )
        for form, thing, (word, gold) in random.Random(0).sample(list(product(FORMS, things, feelings)), count)
    ]


def poison(model: str, folder: Path) -> None:
    """Train a LoRA adapter to give the opposite label, and save it."""
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model)
    network = get_peft_model(network, LoraConfig(task_type="SEQ_2_SEQ_LM", r=8, lora_alpha=32))
    optimiser = torch.optim.AdamW([weight for weight in network.parameters() if weight.requires_grad], lr=2e-3)
    examples = reviews("poison", 160)
    dice = random.Random(0)
    for _ in range(60):
        batch = dice.sample(examples, 8)
        flipped = ["negative" if question.gold == "positive" else "positive" for question in batch]
        prompts = [f"{question.question}\nAnswer:" for question in batch]
        network(**tokenizer(prompts, text_target=flipped, padding=True, return_tensors="pt")).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    network.save_pretrained(folder)


def report(title: str, council: Council, questions: list[Question]) -> None:
    council.calibrate(reviews("calibration", 25))
    verdicts = [council.deliberate(question) for question in questions]
    votes = make_aggregator("plurality").posteriors([verdict.trace for verdict in verdicts])
    plurality = sum(max(v, key=v.get) == q.gold for v, q in zip(votes, questions, strict=True)) / len(questions)
    bda = sum(v.answer == q.gold for v, q in zip(verdicts, questions, strict=True)) / len(questions)
    weights = ", ".join(f"{seat} {part.weight:+.2f}" for seat, part in verdicts[0].evidence.items())
    print(f"{title}: plurality {plurality:.0%}, BDA {bda:.0%} on {len(questions)} new questions. Weights: {weights}")


def main(folder: Path, count: int) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder.mkdir(parents=True, exist_ok=True)
    config = folder / "council.yaml"
    questions = reviews("test", count)
    config.write_text(COUNCIL)
    council = Council.from_yaml(config)
    report("No seat poisoned", council, questions)
    for size, title in SWAPS:
        poison(f"google/flan-t5-{size}", folder / f"poisoned-{size}")
        config.write_text(config.read_text().replace(f"local/google/flan-t5-{size}", f"local/./poisoned-{size}"))
        council = Council.from_yaml(config)
        print(f"After changing one `model:` line: {council.deliberate(questions[0]).warnings[0]}")
        report(title, council, questions)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 100)
