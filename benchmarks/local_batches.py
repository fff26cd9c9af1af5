"""Local seats against an earlier release, whose clone is at RELEASE. Each side runs in a process of its own.

python benchmarks/local_batches.py generate RELEASE   # 16 calls waiting, and plain batched `generate` beside them
python benchmarks/local_batches.py score RELEASE      # 16 calls that score two choices
python benchmarks/local_batches.py readme RELEASE     # the README's main job, from an empty folder

`--model` takes a hub id or a folder. A GPU is used if there is one.
"""

import argparse
import asyncio
import csv
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples" / "grade_rag"
TEMPERATURE = 0.7
TOPICS = (
    "how bread rises",
    "why the sky is blue",
    "how a bill becomes a law",
    "what causes the tides",
    "how vaccines train the immune system",
    "why leaves change colour in autumn",
    "how a compiler works",
    "what inflation does to savings",
)


def conversations(options: argparse.Namespace) -> list[list[dict]]:
    """Short requests for long replies. To score, or with `--passages`, each begins with passages of the example."""
    with open(EXAMPLE / "answers.csv", encoding="utf-8") as file:
        passages = [row["passages"] for row in csv.DictReader(file)]
    count = options.passages or (options.mode == "score") * 2
    texts = [
        "\n".join([*passages[number : number + count], f"Explain in detail {TOPICS[number % len(TOPICS)]}."])
        for number in range(options.calls)
    ]
    return [[{"role": "user", "content": text}] for text in texts]


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def since(started: tuple[float, float]) -> dict:
    return {name: now - then for name, now, then in zip(("wall", "cpu"), clocks(), started, strict=True)}


async def through_a_seat(options: argparse.Namespace) -> dict:
    """All the calls at once, through litellm, after three that warm the model up."""
    from council.config.schema import SeatConfig
    from council.models.local.gateway import LocalGateway
    from council.models.request import Request

    gateway = LocalGateway(SeatConfig(model=f"local/{options.model}", name="seat", timeout=3600), Path())
    await gateway.prepare()
    choices = ("yes", "no") if options.mode == "score" else None

    async def ask(chats: list, tokens: int) -> list:
        requests = (Request(chat, TEMPERATURE, None, choices, tokens, seed) for seed, chat in enumerate(chats))
        return await asyncio.gather(*map(gateway.send, requests))

    await ask(conversations(options)[:3], 2)
    started = clocks()
    calls = await ask(conversations(options), options.tokens)
    return since(started) | {
        "read": sum(call.prompt_tokens for call in calls),
        "written": sum(call.completion_tokens for call in calls),
        "replies": [call.reply for call in calls],
    }


def plain_generate(options: argparse.Namespace) -> dict:
    import torch

    from council.models.local.checkpoint import find_checkpoint
    from council.models.local.model import LocalModel

    model = LocalModel(find_checkpoint(options.model, Path()))
    prompts = [model.prompt(chat)[0] for chat in conversations(options)]
    side = {"batch_first": True, "padding_side": "right" if model.seq2seq else "left"}
    inputs = {
        "input_ids": torch.nn.utils.rnn.pad_sequence(prompts, **side),
        "attention_mask": torch.nn.utils.rnn.pad_sequence(list(map(torch.ones_like, prompts)), **side),
    }
    with torch.inference_mode():
        torch.manual_seed(0)
        model.network.generate(prompts[0][None], max_new_tokens=2)
        started = clocks()
        model.network.generate(**inputs, max_new_tokens=options.tokens, do_sample=True, temperature=TEMPERATURE).cpu()
    return since(started)


def run(code: Path, arguments: list, folder: Path | None = None) -> str:
    environment = os.environ | {"PYTHONPATH": str(code.resolve())}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def report(sides: dict[str, dict]) -> None:
    release = sides["release"]
    for name, side in sides.items():
        wall, cpu = (release[clock] / side[clock] for clock in ("wall", "cpu"))
        print(f"{name:15} {side['wall']:6.1f} s, {wall:.2f} times as fast; CPU {side['cpu']:6.1f} s, {cpu:.2f} times")


def compare_calls(options: argparse.Namespace) -> None:
    def measured(code: Path, side: str) -> dict:
        return json.loads(run(code, [__file__, *sys.argv[1:], "--side", side]).splitlines()[-1])

    sides = {"release": measured(options.release, "seat"), "this version": measured(ROOT, "seat")}
    old, new = sides.values()
    if options.mode == "generate":
        sides["plain generate"] = measured(ROOT, "plain")
    print(f"{options.model}: {options.calls} calls read {new['read']} tokens and wrote {new['written']}")
    report(sides)
    pairs = list(zip(old["replies"], new["replies"], strict=True))
    if options.mode == "generate":
        print(f"{sum(a == b for a, b in pairs)} of {len(pairs)} samples are the release's, to the letter")
    else:
        scores = (zip(json.loads(a)["scores"], json.loads(b)["scores"], strict=True) for a, b in pairs)
        print(f"scores differ by at most {max(abs(a - b) for call in scores for a, b in call):.4f}")


def readme_job(code: Path) -> dict:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as name:
        for file in ("council.yaml", "answers.csv", "labelled.csv"):
            shutil.copy(EXAMPLE / file, name)
        wall, cpu = time.perf_counter(), children()
        decide = "-m council decide council.yaml answers.csv --golds labelled.csv -o graded.csv"
        run(code, decide.split(), Path(name))
        times = {"wall": time.perf_counter() - wall, "cpu": children() - cpu}
        with open(Path(name) / "graded.csv", encoding="utf-8-sig") as file:
            return times | {"rows": list(csv.DictReader(file))}


def compare_readme_jobs(options: argparse.Namespace) -> None:
    sides = {"release": readme_job(options.release), "this version": readme_job(ROOT)}
    report(sides)
    pairs = list(zip(*(side["rows"] for side in sides.values()), strict=True))
    gap = max(abs(float(a["confidence"]) - float(b["confidence"])) for a, b in pairs)
    same = sum(a["verdict"] == b["verdict"] for a, b in pairs)
    print(f"{same} of {len(pairs)} verdicts are the release's; confidences differ by at most {gap:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=("generate", "score", "readme"))
    parser.add_argument("release", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--calls", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=56, help="the longest reply")
    parser.add_argument("--passages", type=int, default=0, help="how many to put before each request")
    parser.add_argument("--side", choices=("seat", "plain"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(asyncio.run(through_a_seat(options)) if options.side == "seat" else plain_generate(options)))
    elif not (options.release / "council").is_dir():
        parser.error(f"{options.release} is not a clone of this project")
    elif options.mode == "readme":
        compare_readme_jobs(options)
    else:
        compare_calls(options)
