"""`council demo` beside an earlier release's, with the models on disk: python benchmarks/demo.py CHECKOUT"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# A move in a dialogue, such as "smol-135m proposes".
MOVE = re.compile(r"\bproposes\b")


def timed(checkout: Path) -> tuple[float, float]:
    """The seconds to the first dialogue, and to the end."""
    with tempfile.TemporaryDirectory() as folder:
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, str(checkout)]
        subprocess.run(install, check=True, capture_output=True)
        environment = os.environ | {"PYTHONPATH": folder, "PYTHONUNBUFFERED": "1"}
        command = [sys.executable, "-m", "council", "demo"]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as demo:
            assert demo.stdout
            lines = [(time.perf_counter() - started, line) for line in demo.stdout]
        if demo.returncode:
            sys.exit(f"the demo of {checkout} failed")
    print(next(line for _, line in lines if "the majority got" in line), end="")
    return next(seconds for seconds, line in lines if MOVE.search(line)), time.perf_counter() - started


if __name__ == "__main__":
    # Ours goes first, so that it is the one that may find the disk's cache cold.
    first_dialogue, whole = timed(Path(__file__).parent.parent)
    earlier_dialogue, earlier = timed(Path(sys.argv[1]).resolve())
    print(f"now: {whole:.0f} s, with the first dialogue at {first_dialogue:.0f} s")
    print(f"earlier: {earlier:.0f} s, with the first dialogue at {earlier_dialogue:.0f} s")
    print(f"as shares of the earlier time: {whole / earlier:.2f} and {first_dialogue / earlier:.2f}")
