"""How the dashboard of a running home answers, and what it costs, with a page open and with none.

python benchmarks/dashboard.py HOME [SECONDS], while a replay runs. It needs Chromium.
"""

import shutil
import statistics
import sys
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from fraudstream.roster import members

TIMINGS = "performance.getEntriesByType('resource').map((request) => request.duration)"
WATCH_TASKS = """window.longest = 0;
new PerformanceObserver((list) => list.getEntries().forEach(
    (task) => (longest = Math.max(longest, task.duration)))).observe({type: "longtask"})"""


def cpu_share(process: psutil.Process, seconds: float) -> float:
    before = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    return (sum(process.cpu_times()[:2]) - before) / seconds


def main(home: str, seconds: str = "20") -> None:
    [dashboard] = (member for member in members(Path(home), "fraud") if member.url)
    process = psutil.Process(dashboard.pid)
    print(f"No page open: {cpu_share(process, float(seconds)):.1%} of a core")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(dashboard.url)
        page.locator("#quality-chart canvas").wait_for(timeout=120_000)
        page.evaluate(f"performance.clearResourceTimings(); {WATCH_TASKS}")
        share = cpu_share(process, float(seconds))
        times = page.evaluate(TIMINGS)
        print(f"A page open: {share:.1%} of a core, {process.memory_info().rss / 1e6:.0f} MB")
        print(f"Requests: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
        print(f"The page's longest task over 50 ms: {page.evaluate('longest'):.0f} ms")
        for part in ("#tabs [value=all]", "#throughput b"):
            print(part, page.locator(part).inner_text())


if __name__ == "__main__":
    main(*sys.argv[1:])
