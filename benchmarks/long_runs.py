"""Long runs against a simulated provider: python benchmarks/long_runs.py [throughput|latency|rate|memory|faults]"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import psutil
from simulated_provider import running

from council import Council, Question, read_traces
from council.models.isolation import load_litellm
from council.models.loop import wait_for

CONCURRENCY = 16


def settings(url: str, model: str, seats: int = 3, rounds: int = 3, **seat: object) -> dict:
    members = [{"name": f"s{n}", "model": f"openai/{model}", "api_base": url, **seat} for n in range(seats)]
    return {"seats": members, "protocol": {"rounds": rounds}, "candidates": ["yes", "no"]}


def questions(count: int) -> list[Question]:
    return [Question(id=str(n), question=f"Is claim {n} true?", gold="yes") for n in range(count)]


def log(url: str) -> dict:
    return json.load(urlopen(f"{url}/log"))


def command(folder: Path, config: dict, count: int) -> list:
    (folder / "c.yaml").write_text(json.dumps(config))
    (folder / "q.jsonl").write_text("".join(question.model_dump_json() + "\n" for question in questions(count)))
    return [
        sys.executable,
        "-m",
        "council",
        "run",
        folder / "c.yaml",
        folder / "q.jsonl",
        "-o",
        folder / f"{count}.jsonl",
    ]


def throughput(url: str, folder: Path) -> None:
    """The same requests, recorded from a run, are sent again by bare litellm. The two take turns."""
    Council(**settings(url, "recorded")).run(questions(100), folder / "warm.jsonl")
    bodies, litellm = log(url)["bodies"], load_litellm()

    async def bare() -> None:
        pending = iter(bodies)

        async def worker() -> None:
            for body in pending:
                await litellm.acompletion(**body | {"model": "openai/quick"}, api_base=url, api_key="x", max_retries=0)

        await asyncio.gather(*(worker() for _ in range(3 * CONCURRENCY)))

    ratios = []
    for turn in range(5):
        started = time.perf_counter()
        wait_for(bare())
        middle = time.perf_counter()
        Council(**settings(url, "quick")).run(questions(100), folder / f"{turn}.jsonl")
        ratios.append((middle - started) / (time.perf_counter() - middle))
    print(f"throughput: {median(ratios):.2f} of bare litellm's {len(bodies) / (middle - started):.0f} calls a second")


def latency(url: str, folder: Path) -> None:
    council, ours, floor = Council(**settings(url, "slow"), calibration=folder / "c.fit.json"), [], []
    council.calibrate(questions(25))
    call = {"model": "openai/slow", "messages": [{"role": "user", "content": "?"}], "api_base": url, "api_key": "x"}

    async def bare() -> None:
        for _ in range(3):
            await asyncio.gather(*(load_litellm().acompletion(**call) for _ in range(3)))

    for number in range(5):
        started = time.perf_counter()
        council.deliberate(f"Is it {number}?")
        ours.append(time.perf_counter() - started)
        wait_for(bare())
        floor.append(time.perf_counter() - started - ours[-1])
    print(f"latency: {median(ours) / 3:.3f} times rounds times the slowest seat; bare litellm {median(floor) / 3:.3f}")


def rate(url: str, folder: Path, rpm: int = 300) -> None:
    """Three seats share an account, with 300 calls waiting."""
    council = Council(**settings(url, "quick", rounds=1, account="a", concurrency=100), accounts={"a": {"rpm": rpm}})
    Council(**settings(url, "quick")).deliberate("Warm?")
    log(url)

    async def watched() -> float:
        run = asyncio.create_task(asyncio.to_thread(council.run, questions(rpm), folder / "out.jsonl"))
        await asyncio.sleep(36)
        used = time.process_time()
        await asyncio.sleep(20)
        used = time.process_time() - used
        await run
        return used / 20

    waiting = asyncio.run(watched())
    times = log(url)["arrivals"]
    busiest = max(bisect_left(times, start + 60) - first for first, start in enumerate(times))
    used = (len(times) - rpm) / (times[-rpm] - times[0]) * 60 / rpm
    print(
        f"rate: {used:.1%} of the limit used; busiest minute {busiest} of {rpm}; waiting takes {waiting:.1%} of a core"
    )


def memory(url: str, folder: Path) -> None:
    """By polling: the kernel's own peak for a child starts from the size of its parent."""
    peaks = [0, 0]
    for place, count in enumerate((2000, 20_000)):
        arguments = command(folder, settings(url, "quick", seats=1, rounds=1), count)
        with psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peaks[place] = max(peaks[place], process.memory_info().rss)
                time.sleep(0.1)
    print(f"memory: 20,000 questions peak at {peaks[1] / peaks[0]:.2f} times 2,000")


def faults(url: str, folder: Path) -> None:
    arguments, output = (
        command(folder, settings(url, "faulty", rounds=2, timeout=3, concurrency=32), 1000),
        folder / "1000.jsonl",
    )
    for kill in range(1, 6):
        with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and (not output.exists() or output.read_bytes().count(b"\n") < 150 * kill):
                time.sleep(random.uniform(0.1, 0.5))
            process.kill()
    subprocess.run(arguments, check=True, stderr=subprocess.DEVNULL)
    traces, lines = read_traces(output), output.read_bytes().count(b"\n")
    degraded = sum(bool(trace.failures) for trace in traces)
    print(f"faults: {len({t.id for t in traces})} questions in {lines} lines after 5 kills; {degraded} lost a turn")


if __name__ == "__main__":
    for part in (throughput, latency, rate, memory, faults):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with running() as address, tempfile.TemporaryDirectory() as scratch:
                part(address, Path(scratch))
