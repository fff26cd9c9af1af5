"""How long a report takes to open in Chromium, on simulated traces: python benchmarks/report_speed.py"""

import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from council import Simulator, report

ARGUMENT = "A sentence of about the length that a model would write in a debate. " * 5

if __name__ == "__main__":
    traces = [
        trace.model_copy(
            update={"moves": tuple(move.model_copy(update={"argument": ARGUMENT}) for move in trace.moves)}
        )
        for trace in Simulator(candidates=4).traces(5000)
    ]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser, seconds = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for count in (50, 5000):
            path, page = Path(folder, f"{count}.html"), browser.new_page()
            report(traces[:count]).save(path)
            started = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector(".item")
            seconds.append(time.perf_counter() - started)
        print(f"5,000 traces ({path.stat().st_size / 1e6:.0f} MB) open in {seconds[1]:.1f} s")
        print(f"that is {seconds[1] / seconds[0]:.1f} times as long as 50 take")
