"""`decide` on Ray, against one process of an earlier release: python benchmarks/cluster.py FOLDER [ROWS [REPEATS]]

The simulated provider answers at once, so the CPU is the limit. The rates are from the middle 60% of the calls,
which leaves out starting and deciding. It starts a Ray of its own, with two workers.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import psutil
from simulated_provider import running

SEATS = 3
DECIDE = """
import sys
from council import Council

keywords = {}
if sys.argv[1] == "ray":
    import ray
    from council.runs.cluster import without_usage_reports

    with without_usage_reports():
        ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", logging_level="ERROR")
    keywords = {"ray": True}
assert not Council.from_yaml("c.yaml").decide("t.jsonl", "out.csv", budget=1000, **keywords).summary.failed
"""


def cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def measured(url: str, source: Path, where: str, rows: int) -> dict[str, float]:
    seat = {"model": "openai/quick", "api_base": url, "concurrency": 32, "price": {"input": 1, "output": 1}}
    seats = [seat | {"name": f"s{number}"} for number in range(SEATS)]
    config = {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"]}
    on_loopback = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    environment = os.environ | on_loopback | {"PYTHONPATH": str(source)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.yaml").write_text(json.dumps(config))
        lines = (json.dumps({"question": f"Is claim {number} true?"}) for number in range(rows))
        Path(folder, "t.jsonl").write_text("\n".join(lines))
        started, calls, samples = time.perf_counter(), 0, []
        with psutil.Popen([sys.executable, "-c", DECIDE, where], cwd=folder, env=environment) as driver:
            while driver.poll() is None:
                calls += len(json.load(urlopen(f"{url}/log"))["arrivals"])
                if 0.2 <= calls / (SEATS * rows) <= 0.8:
                    others = driver.children(recursive=True)
                    samples.append((calls, time.perf_counter(), cpu_seconds([driver]), cpu_seconds(others)))
                time.sleep(0.25)
        if driver.returncode:
            raise subprocess.CalledProcessError(driver.returncode, where)
    count, seconds, own, others = (last - first for first, last in zip(samples[0], samples[-1], strict=True))
    return {
        "calls a second": count / seconds,
        "ms a call in the driver": 1000 * own / count,
        "ms a call in Ray's processes": 1000 * others / count,
        "s in all": time.perf_counter() - started,
    }


def main(release: Path, rows: int = 600, repeats: int = 3) -> None:
    here = Path(__file__).resolve().parent.parent
    arms = {"the release": (release, "here"), "one process": (here, "here"), "two workers": (here, "ray")}
    with running() as url:
        turns = [{name: measured(url, *arm, rows) for name, arm in arms.items()} for _ in range(repeats)]
    for name in arms:
        print(f"{name}:")
        for figure, of_the_release in turns[0]["the release"].items():
            line = f"  {median(turn[name][figure] for turn in turns):.1f} {figure}"
            if of_the_release:
                ratios = sorted(turn[name][figure] / turn["the release"][figure] for turn in turns)
                line += f", {median(ratios):.2f} of the release's ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print(line)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
