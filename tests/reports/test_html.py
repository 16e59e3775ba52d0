"""The page in headless Chromium, worked by a script in a frame around it."""

import html
import json
import re
import subprocess

import numpy as np
import pandas as pd

from fossil_reports.comparer import compare
from fossil_reports.formats.block import block
from fossil_reports.formats.html import as_html
from fossil_reports.run import Run
from fossil_reports.words import printable
from tests.needs import program
from tests.reports.runs import HOSTILE_NAMES, hostile, run, shader

USER = """<meta charset="utf-8"><output></output>
<script>
async function use(frame) {
  const page = frame.contentDocument, seen = {};
  const all = (selector) => [...page.querySelectorAll(selector)];
  const rows = () => all("tbody tr").map((row) => [...row.cells].map((cell) => cell.firstChild?.textContent));
  const click = (text) => all("button").find((button) => button.textContent === text).click();
  const enter = (selector, value) => {
    const control = page.querySelector(selector);
    control.value = value;
    for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind));
  };
  const count = () => page.querySelector("output").value;
  try { STEPS } catch (error) { seen.error = String(error); }
  document.querySelector("output").textContent = JSON.stringify(seen);
}
</script><iframe src="report.html" onload="use(this)"></iframe>"""


def browse(folder, page, steps):
    (folder / "report.html").write_text(page, "utf-8")
    (folder / "user.html").write_text(USER.replace("STEPS", steps), "utf-8")
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    command = [
        program("chromium"),
        *options,
        *offline,
        f"--user-data-dir={folder}/profile",
        (folder / "user.html").as_uri(),
    ]
    dump = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<output>(.*?)</output>", dump)[1]))


def test_the_table_sorts_and_filters_127638_affected_shaders(tmp_path):
    count = 127_638
    frame = run(shader("")).frame.take(np.zeros(count, int)).reset_index(drop=True)
    before = frame.assign(pipeline=pd.array([f"{n:06}" for n in range(count)]), Instrs=800, MaxWaves=10)
    after = before.assign(Instrs=799)
    before.loc[5, "Instrs"], after.loc[5, "Instrs"] = 4, 8
    after.loc[100_000, "Instrs"] = 825
    after.loc[77, "MaxWaves"] = 5
    comparison = compare(Run(before), Run(after))
    steps = """
        seen.start = [count(), rows().length, all("img")[0].naturalWidth > 1000];
        click("Next"); seen.next = rows()[0][1];
        click("Instrs"); seen.worst = rows().slice(0, 2);
        enter(".rank", "absolute"); seen.largest = rows()[0][1];
        click("Instrs"); seen.best = rows()[0];
        click("Pipeline"); click("Pipeline"); seen.last = rows()[0][1];
        enter(".show", "MaxWaves hurt"); seen.waves = rows().map((row) => row[1]);
        enter(".show", ""); enter("input", "GAME/12763 fs"); seen.found = count();
        enter("input", "absent"); seen.none = count();
        frame.contentWindow.navigator.clipboard.writeText = async (text) => { seen.copied = text; };
        click("Copy");
    """
    assert browse(tmp_path, as_html(comparison), steps) == {
        "start": ["1\N{EN DASH}100 of 127638", 100, True],
        "next": "000100",
        "worst": [["game", "000005", "fs", "·", "+100.00%"], ["game", "100000", "fs", "·", "+3.12%"]],
        "largest": "100000",
        "best": ["game", "000000", "fs", "·", "-0.12%"],
        "last": "127637",
        "waves": ["000077"],
        "found": "1\N{EN DASH}8 of 8",
        "none": "No shader matches",
        "copied": block(comparison),
    }


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    diff = f"@@ -1 +1 @@\n-v_mul_f16\n+{HOSTILE_NAMES[1]}"
    steps = """
        seen.title = page.title;
        seen.apps = rows().map((row) => row[0]);
        seen.lost = rows().at(-1)[3];
        seen.added = all(".diff .added").map((line) => line.textContent);
        seen.sources = all("[src], [href]").map((element) => element.src.slice(0, 14));
        seen.scripts = all("script").length;
    """
    assert browse(tmp_path, as_html(hostile(), HOSTILE_NAMES[1], {("navi10", 0): diff}), steps) == {
        "title": f"fossil-db ({HOSTILE_NAMES[1]})",
        "apps": [*map(printable, sorted(HOSTILE_NAMES)), "game"],
        "lost": "lost: missing",
        "added": [f"+{HOSTILE_NAMES[1]}"],
        "sources": ["data:image/png"],
        "scripts": 1,
    }
