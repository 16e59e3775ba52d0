"""How long the HTML report of 127,638 affected shaders takes to open in Chromium, and to answer its reader.

Usage: python benchmarks/html_page.py [--repeats N] [--keep FOLDER]

The page's own clock times each step, from the input to the frame after the answer is painted. On a busy
machine, the CPU time of the page's thread says more.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from reports import SHADERS, write_runs

OPEN_LIMIT, FILTER_LIMIT = 3.0, 0.3
OPTIONS = ["--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
STOPWATCH = """
let started = 0;
window.answered = new Promise((done) => (window.answer = done));
for (const kind of ["input", "click"]) addEventListener(kind, (event) => (started = event.timeStamp), true);
new MutationObserver(() => {
  requestAnimationFrame(() => setTimeout(() => answer((performance.now() - started) / 1000)));
}).observe(document, { subtree: true, attributeFilter: ["data-shows"] });
"""
NEXT_ANSWER = "async () => [await answered, (answered = new Promise((done) => (answer = done)))][0]"


def steps(page: Page) -> dict[str, tuple[Callable[[], object], float | None]]:
    """In order, each with the seconds that it is allowed."""

    def choose(name: str, value: str) -> Callable[[], object]:
        return lambda: page.select_option(f"[name={name}]", value)

    return {
        "filter by stage, to half of the shaders": (choose("stage", "fs"), FILTER_LIMIT),
        "filter by application": (choose("app", "game64"), FILTER_LIMIT),
        "clear the filters": (lambda: page.click("#clear"), FILTER_LIMIT),
        "search, matching nearly all": (lambda: page.fill("[name=search]", "game a"), FILTER_LIMIT),
        "search, matching few": (lambda: page.fill("[name=search]", "fs 3fa"), FILTER_LIMIT),
        "empty the search": (lambda: page.fill("[name=search]", ""), FILTER_LIMIT),
        "sort and chart by Latency": (lambda: page.click("#shaders button:text-is('Latency')"), None),
        "filter by Latency worse": (choose("change", "worse:Latency"), FILTER_LIMIT),
        "open a shader": (lambda: page.click("#shaders tbody a >> nth=0"), None),
    }


def timed_steps(page: Page, url: str) -> Iterator[tuple[str, float | None, float, float]]:
    """Each step's name and limit, its seconds, and the CPU seconds of the page's thread."""
    page.add_init_script(STOPWATCH)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    spent = 0.0
    for name, (step, limit) in {"open the page": (lambda: page.goto(url), OPEN_LIMIT), **steps(page)}.items():
        step()
        seconds = page.evaluate(NEXT_ANSWER)
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        yield name, limit, seconds, metrics["ThreadTime"] - spent
        spent = metrics["ThreadTime"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the median of so many counts")
    parser.add_argument("--keep", type=Path, help="keep the generated runs here, and use them again")
    arguments = parser.parse_args()
    times: dict[tuple[str, float | None], list[list[float]]] = {}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = (arguments.keep or Path(scratch)).resolve()
        if not (folder / "after.parquet").exists():
            write_runs(folder, SHADERS)
        report = [sys.executable, "-m", "fossil", "report", "before.parquet", "after.parquet"]
        subprocess.run([*report, "-o", "report.html"], cwd=folder, check=True)
        print(f"The page is {(folder / 'report.html').stat().st_size / 1e6:.1f} MB.\n")
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=OPTIONS)
        for _ in range(arguments.repeats):
            page = browser.new_page(viewport={"width": 1400, "height": 1000})
            for name, limit, *seconds in timed_steps(page, (folder / "report.html").as_uri()):
                times.setdefault((name, limit), []).append(seconds)
            page.close()
        browser.close()
    print("| Step | Seconds | CPU seconds | Allowed |\n|---|---|---|---|")
    for (name, limit), rounds in times.items():
        seconds, cpu = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {seconds:.2f} | {cpu:.2f} | {limit or ''} |")


if __name__ == "__main__":
    main()
