"""The HTML report in Chromium. Tests that take `reader` run once by mouse and once by keyboard."""

import re
import shlex
import shutil
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from fossil.results.importers import load_results
from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparer import compare
from fossil_reports.compare.selection import Selection
from fossil_reports.formats.block import block
from fossil_reports.names.figures import number, percent
from fossil_reports.names.words import printable
from fossil_reports.plots.trend_page import as_page
from fossil_reports.trend.shared_totals import trends
from tests.support.needs import program, shared
from tests.support.pages import framed
from tests.support.readers import Keyboard, Mouse
from tests.support.runs import HOSTILE_NAMES, changes, failure, hostile, run, shader

# Unlike localhost, this name is not a secure origin.
PLAIN_HOST = "reports.test"
PATIENCE_MS = 120_000
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 400, "height": 800}
CRASH = "SIGABRT: " + "/a/path/without/any/space" * 10
DIFF = """\
--- old: Assembly
+++ new: Assembly
@@ -1,4 +1,4 @@
-s_waitcnt 0  (moved)
 s_nop 0
<v_mov v1
>v_mov v9
-v_mul_f16 v0
+v_mad_f16 v0
+s_waitcnt 0  (moved)
"""
COLUMNS = [
    ["@@ -1,4 +1,4 @@"], ["s_waitcnt 0", ""], ["s_nop 0", "s_nop 0"], ["v_mov v1", "v_mov v9"],
    ["v_mul_f16 v0", "v_mad_f16 v0"], ["", "s_waitcnt 0"],
]  # fmt: skip


@pytest.fixture(scope="module")
def tab():
    options = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-smooth-scrolling",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND",
    ]
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        # The shell has no windows of its own to draw, and so is quicker.
        chromium = shutil.which("chromium-headless-shell") or program("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=options)
        page = browser.new_page(viewport=WIDE, device_scale_factor=0.5)  # Fewer pixels to paint.
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


@pytest.fixture
def page(tab):
    """No test may see a script fail, the policy refuse something, or anything but a page being loaded."""
    trouble = []
    listeners = {
        "pageerror": lambda error: trouble.append(error.stack),
        "console": lambda message: trouble.append(message.text) if message.type == "error" else None,
        "request": lambda request: None if request.is_navigation_request() else trouble.append(request.url),
    }
    tab.set_viewport_size(WIDE)
    tab.emulate_media(color_scheme="light")
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


@pytest.fixture(params=[Mouse, Keyboard])
def reader(request, page, tmp_path):
    return request.param(page, tmp_path)


@pytest.fixture
def mouse(page, tmp_path):
    return Mouse(page, tmp_path)


@cache
def demo_runs():
    return [load_results(shared(f"expected/mesa22-navi10{side}.csv")) for side in ("-nosched", "")]


@cache
def two_vendors():
    """A shader of every status on navi10, and other stages and statistics on dg2."""

    def side(new):
        def amd(source, pipeline, stage, vgprs, waves=(40, 40), instrs=(100, 100), code="ab", digest="dd"):
            values = {"VGPRs": vgprs, "MaxWaves": waves, "Instrs": instrs, "input_digest": digest}
            values = {name: pair[new] for name, pair in values.items()}
            return shader(pipeline, source=source, stage=stage, code_hash=pipeline + code[new], **values)

        crash = {**failure("a6", source="bloom", input_digest="d"), "message": CRASH}
        intel = {"target": "dg2", "source": "bloom", "code_hash": str(new)}
        return run(
            amd("offscreen", "a1", "fs", (12, 36), waves=(40, 28), instrs=(200, 150)),
            amd("offscreen", "a1", "vs", (8, 12)),
            amd("offscreen2", "a2", "fs", (100, 160), waves=(10, 6)),
            amd("pbrbasics", "a3", "fs", (24, 20), instrs=(100, 90)),
            amd("particles", "a4", "cs", (16, 16), instrs=(100, 130)),
            amd("bloom", "a5", "fs", (8, 8)),
            amd("bloom", "same", "vs", (8, 8), code="aa"),
            crash if new else amd("bloom", "a6", "fs", (8, 8)),
            amd("bloom", "a7", "fs", (8, 8)) if new else failure("a7", source="bloom", input_digest="d"),
            amd("bloom", "a8", "fs", (8, 80), digest="de"),
            failure("a9", "unsupported", source="bloom"),
            shader("a5", stage="fs_simd16", Instrs=(50, 40)[new], Sends=(4, 5)[new], **intel),
            shader("a5", stage="vs", Instrs=(10, 9)[new], Sends=2, **intel),
            configuration=("mesa rev=main", "mesa rev=mine")[new],
            words=["mesa"],
        )

    return compare(side(0), side(1))


def diffs_of(*names):
    navi = two_vendors().targets[0]
    return {("navi10", row): DIFF for row in range(len(navi.shaders)) if navi.name(row) in names}


def expected_totals(target):
    totals = [total for total in target.totals() if total.helped or total.hurt]
    return sorted(
        [total.statistic.printed, percent(total.before, total.after)]
        + [number(value) for value in (total.before, total.after, total.helped, total.hurt)]
        for total in totals
    )


def test_the_worst_row_opens_its_numbers_and_diff(reader):
    reader.open(two_vendors(), diffs=diffs_of("offscreen/a1/fs"))
    reader.press("#shaders button:text-is('VGPRs')")
    assert reader.names()[:3] == ["offscreen/a1/fs", "offscreen2/a2/fs", "offscreen/a1/vs"]
    reader.press("#shaders td:has-text('12 → 36')" if isinstance(reader, Mouse) else "#shaders tbody a")
    assert reader.address == "#navi10/offscreen/a1/fs?statistic=VGPRs&sort=statistic"
    assert reader.cells("#numbers") == [
        ["MaxWaves", "40", "28", "-30.00%"],
        ["Instrs", "200", "150", "-25.00%"],
        ["VGPRs", "12", "36", "+200.00%"],
    ]
    assert reader.cells("#diff") == COLUMNS
    assert reader.texts("#diff th") == ["BEFORE old: Assembly", "AFTER new: Assembly"]
    assert [reader.texts(f"#diff .{kind}") for kind in ("added", "renumbered", "moved")] == [
        ["v_mad_f16 v0"], ["v_mov v1", "v_mov v9"], ["s_waitcnt 0"] * 2,
    ]  # fmt: skip

    reader.press("#next-shader")
    assert not reader.find("#diff").is_visible()
    assert "no diff for this shader" in reader.text("#diff-note")
    assert reader.find("#command").inner_text() == "fossil-db explain --target navi10 offscreen2/a2/fs"
    reader.close_shader()
    assert reader.page.evaluate("document.activeElement.textContent") == "offscreen2/a2/fs"

    reader.choose("rank", "difference")
    assert reader.names()[0] == "offscreen2/a2/fs"
    reader.press("#shaders button:text-is('VGPRs')")
    assert reader.names()[0] == "pbrbasics/a3/fs"
    reader.press("#shaders button:text-is('MaxWaves')")
    assert reader.names()[:2] == ["offscreen/a1/fs", "offscreen2/a2/fs"]
    reader.press("#notes li:has-text('Lost waves') a")
    assert reader.cells("#diff") == COLUMNS


def test_the_address_holds_the_view(reader):
    def view():
        return [reader.chosen(name) for name in ("target", "stage", "search")], reader.names()

    reader.open(two_vendors(), diffs=diffs_of("offscreen/a1/fs"))
    start = view()
    reader.choose("stage", "fs")
    reader.search("offs")
    reader.press("#sort-name")
    reader.press("#sort-name")
    filtered = (["navi10", "fs", "offs"], ["offscreen2/a2/fs", "offscreen/a1/fs"])
    assert view() == filtered
    reader.page.goto("about:blank")
    reader.back()
    assert view() == filtered

    reader.press("#shaders a:text-is('offscreen/a1/fs')")
    address = reader.page.url
    reader.back()
    assert not reader.find("#shader").is_visible()
    for _ in range(3):
        reader.back()
    assert view()[0] == ["navi10", "fs", ""]
    reader.press("#clear")
    assert reader.chosen("stage") == "" and sorted(reader.names()) == sorted(start[1])

    reader.page.goto("about:blank")
    reader.visit(address)
    assert reader.cells("#diff") == COLUMNS
    reader.close_shader()
    assert view() == filtered
    expect(reader.find("#controls")).to_be_in_viewport()


def test_addresses_that_name_nothing_say_so(mouse):
    mouse.open(two_vendors(), "#dg2/bloom/a5/fs_simd16")
    assert mouse.text("#shader-name") == "bloom/a5/fs_simd16 on dg2"
    file = mouse.page.url.partition("#")[0]
    for address in ("navi10/bloom/gone/fs", "fiji/bloom/a5/fs", "100%"):
        mouse.visit(f"{file}#{address}")
        assert mouse.find("#notice").inner_text() == f"This report has nothing called “{address}”."
        assert not mouse.find("#shader").is_visible()
    mouse.visit(f"{file}#dg2?app=offscreen&statistic=VGPRs&page=99&change=x&status=constructor")
    assert (mouse.text("[name=app] :checked"), mouse.names()) == ("offscreen (none here)", [])


def test_filters_are_exact(reader):
    reader.open(two_vendors())
    for words, names in {
        "offscreen fs": ["offscreen/a1/fs"],
        "cs": ["particles/a4/cs"],
        "navi10/PBR/a3": ["pbrbasics/a3/fs"],
    }.items():
        reader.search(words)
        assert reader.names() == names
    reader.press("#clear")
    for status, names in {"lost": ["bloom/a6/fs"], "gained": ["bloom/a7/fs"]}.items():
        reader.choose("status", status)
        assert reader.names() == names
    reader.choose("status", "affected")
    reader.choose("change", "Instrs worse")
    assert reader.names() == ["particles/a4/cs"]
    reader.press("#clear")
    reader.choose("app", "offscreen")
    assert reader.names() == ["offscreen/a1/fs", "offscreen/a1/vs"]
    reader.choose("app", "bloom")
    reader.choose("target", "dg2")
    reader.search("fs")
    assert reader.names() == ["bloom/a5/fs_simd16"]
    assert reader.texts("#shaders thead th") == ["Shader", "Status", "Sends", "Instrs"]


def test_totals_and_charts_follow_the_selection(reader):
    whole = compare(*demo_runs())
    reader.open(whole)
    lines = [f"{name}: {old} -> {new} ({change})" for name, change, old, new, *_ in reader.cells("#totals")]
    theirs = (
        shared("expected/report-nosched.txt").read_text().partition("Totals from")[2].partition("\n\n")[0]
    )
    assert sorted(lines) == sorted(line.partition(";")[0] for line in theirs.splitlines()[1:])
    assert reader.text("#selection-extent") == "From 322 affected of 420 compared shaders."
    reader.press("#next")
    assert reader.text("#count") == "26\N{EN DASH}50 of 420"

    reader.choose("app", "bloom")
    reader.choose("stage", "fs")
    [part] = compare(*demo_runs(), Selection(apps=["bloom"], stages=["fs"])).targets
    assert reader.text("#selection-title") == "Totals for this selection only: application bloom, stage fs"
    assert sorted(reader.cells("#totals")) == expected_totals(part)
    assert reader.texts("#applications .mark > :first-child") == ["bloom"]
    plotted = reader.page.locator("#scatter .mark").evaluate_all("(all) => all.flatMap((mark) => mark.item)")
    assert len(plotted) == len(part.measures["VGPRs"].moved) > 0
    assert reader.text("#block") == block(whole)

    reader.press("#shaders tbody a")
    assert reader.address.startswith("#/bloom/")
    assert "do not say which compiler" in reader.text("#diff-note")
    assert not reader.find("#explain").is_visible()


def test_totals_are_exact_for_fractions_huge_and_missing_values(mouse):
    comparison = changes(
        Fraction=[(0.1, 0.2), (0.2, 0.1), (1e-7, 1e-7)],
        Tiny=[(1e-7, 3e-7), (0.5, 0.5), (-2.5, -1.25)],
        Huge=[(2**62 + 1, 2**62 + 3), (2**62, 2**62), (1, 0)],
        Wide=[(2**40 + 1, 5), (127, 128), (-128, 32768)],
        Tie=[(800, 825), (None, None), (None, 7)],
        Spills=[(0, 3), (0, 0), (0, 0)],
    )
    mouse.open(comparison, "#navi10/game/p0/fs")
    assert ["Huge", str(2**62 + 1), str(2**62 + 3), "+0.00%"] in mouse.cells("#numbers")
    mouse.close_shader()
    assert sorted(mouse.cells("#totals")) == expected_totals(comparison.targets[0])
    for name in ("Huge", "Tiny", "Spills"):
        mouse.choose("statistic", name)
    mouse.press("#shaders a:text-is('game/p2/fs')")
    assert ["Tie", "n/a", "n/a", ""] in mouse.cells("#numbers")


def test_every_target_at_a_glance(reader):
    comparison = two_vendors()
    comparison.after.metadata["miscompiles"] = ["Verification failed"]
    comparison = compare(comparison.before, comparison.after)
    reader.open(comparison)
    assert reader.page.title() == "mesa rev=main → mesa rev=mine · fossil-db"
    assert reader.box("#glance")["bottom"] < WIDE["height"] / 2
    assert reader.texts("#glance .worse + ul a") == [
        "1 lost",
        "VGPRs +50.00%",
        "MaxWaves -7.62%",
        "Sends +16.67%",
    ]
    assert reader.texts("#glance .better + ul a") == ["1 gained", "Instrs -4.29%", "Instrs -18.33%"]
    assert reader.texts("#glance .caveats li") == [
        line for target in comparison.targets for line in caveats(target.omissions)
    ]
    signs = [
        reader.find(f"#shaders td.{way}").evaluate("(cell) => getComputedStyle(cell, '::before').content")[1]
        for way in ("better", "worse")
    ]
    assert signs == ["✓", "✗"]
    reader.press("#glance a:has-text('Sends')")
    assert (reader.chosen("target"), reader.chosen("statistic")) == ("dg2", "Sends")
    expect(reader.find("#scatter")).to_be_in_viewport()


def test_no_change_is_said_only_of_what_was_compared(mouse):
    mouse.open(compare(demo_runs()[1], demo_runs()[1]))
    assert mouse.text(".extent") == "No change in 420 compared shaders"
    assert not mouse.find("#figures").is_visible()
    mouse.open(changes(Instrs=[(5, 5)]))
    assert mouse.text(".extent").endswith(
        "statistics of 1 compared shader. The code of 1 could not be compared"
    )
    assert mouse.cells("#shaders")[0][1].strip() == "same statistics"
    mouse.open(changes(Selection(stats=["Instrs"]), Instrs=[(5, 5)], VGPRs=[(4, 8)]))
    assert mouse.texts("#glance .caveats li") == ["Not shown: changes in VGPRs"]
    assert mouse.cells("#shaders") == [["game/p0/fs", "other statistics"]]


def test_any_point_names_and_opens_its_shader(reader):
    reader.open(two_vendors())
    for statistic, mark, steps, name, change in (
        ("VGPRs", [".better", 0], 3, "pbrbasics/a3/fs", "24 → 20 (-16.67%)"),
        ("Instrs", [".worse", 0], 0, "particles/a4/cs", "100 → 130 (+30.00%)"),
    ):
        reader.choose("statistic", statistic)
        reader.point("#scatter", mark, steps)
        expect(reader.find("#point")).to_have_text(f"{name} {statistic} {change}")
        assert reader.text("#tip div") == name
        reader.take_point("#scatter")
        assert reader.text("#shader-name") == f"{name} on navi10"
        reader.close_shader()
    reader.point("#applications", ["", 2], 2)
    expect(reader.find("#bar")).to_have_text("offscreen Instrs 300 → 250 (-16.67%)")
    reader.take_point("#applications")
    assert reader.chosen("app") == "offscreen"


def test_shaders_on_one_point_can_each_be_opened(mouse):
    mouse.open(changes(VGPRs=[(8, 12), (8, 12), (20, 24)]))
    mouse.point("#scatter", [".worse", 0], 0)
    expect(mouse.page.locator("#point a")).to_have_text(["game/p0/fs", "game/p1/fs"])
    mouse.press("#point a:text-is('game/p1/fs')")
    assert mouse.text("#shader-name") == "game/p1/fs on navi10"


def test_the_list_under_a_point_stays_while_the_mouse_moves_to_it(mouse):
    mouse.open(changes(VGPRs=[(8, 24), (8, 24), (8, 12)]))
    mouse.point("#scatter", [".worse", 0], 0)
    expect(mouse.page.locator("#point a")).to_have_count(2)
    tip = (
        mouse.page.locator("#scatter .mark")
        .nth(1)
        .evaluate("""async (crossed) => {
      crossed.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
      const tip = document.querySelector("#tip div").textContent;
      crossed.closest("#scatter").dispatchEvent(new PointerEvent("pointerleave"));
      await new Promise((done) => setTimeout(done, 400));
      return tip;
    }""")
    )
    assert tip == "game/p2/fs"
    assert mouse.texts("#point a") == ["game/p0/fs", "game/p1/fs"]


def test_the_worse_applications_come_first_under_their_whole_names(mouse):
    names = [f"a game with a rather long name, part {number}" for number in range(20)]
    sides = [[100] * 20, [101 + number if number < 5 else 50 + number for number in range(20)]]
    before, after = (
        run(*(shader("p", source=name, Instrs=count) for name, count in zip(names, side, strict=True)))
        for side in sides
    )
    mouse.open(compare(before, after))
    assert mouse.texts("#applications .mark > :first-child") == [*names[4::-1], *names[11:4:-1]]
    assert mouse.text("#applications-title") == "Instrs by application (not shown: 8 better)"


def test_a_search_finds_what_is_not_affected(reader):
    reader.open(two_vendors())
    reader.search("same")
    assert [cell.strip() for cell in reader.cells("#shaders")[0]] == ["bloom/same/vs", "unchanged"]
    assert reader.text("#selection-extent") == "No change in 1 compared shader."
    reader.press("#shaders tbody a")
    assert reader.text("#shader-status").startswith("Unchanged")
    reader.close_shader()
    reader.search("bloom")
    assert [(name, status.strip()[:14]) for name, status, *_ in reader.cells("#shaders")] == [
        ("bloom/a6/fs", "lost (crash: S"),
        ("bloom/a7/fs", "gained (in BEF"),
        ("bloom/a5/fs", "code only"),
        ("bloom/a8/fs", "edited"),
        ("bloom/a9/*", "never compiled"),
        ("bloom/same/vs", "unchanged"),
    ]
    assert reader.text("#selection-extent").endswith("totals: 1 lost, 1 gained, 1 edited, 1 never compiled.")
    reader.search("absent")
    assert reader.text("#selection-extent") == "No shader matches, whether affected or unchanged."


def test_lost_shaders_come_first_and_their_reasons_wrap(reader):
    reader.open(two_vendors())
    assert reader.box("#lost")["bottom"] < WIDE["height"] / 2
    assert reader.text("#lost li") == f"1 shader: crash: {CRASH}, in bloom/a6/fs"
    assert reader.names()[0] == "bloom/a6/fs"
    assert reader.find("#rows").evaluate("(frame) => frame.scrollWidth <= frame.clientWidth")
    reader.press("#lost a:has(code)")
    assert reader.text("#shader-reason") == f"crash: {CRASH}"


def test_each_reason_for_a_loss_has_its_count_and_is_a_filter(reader):
    names = [f"p{number}" for number in range(6)]
    failed = [{**failure(name), "message": "rare" if name == "p0" else "common"} for name in names[:4]]
    kept = shader("kept", Instrs=1)
    before = run(kept, *(shader(name, Instrs=1) for name in names))
    reader.open(compare(before, run(kept, *failed, shader("new", Instrs=1))))
    assert [each.partition(",")[0] for each in reader.texts("#lost li")] == [
        "3 shaders: crash: common", "2 shaders: not in AFTER's results", "1 shader: crash: rare",
    ]  # fmt: skip
    assert "gained (not in BEFORE's results)" in reader.texts("#shaders .reason")
    reader.press("#lost a:text-is('2 shaders')")
    assert [name.split("/")[1] for name in reader.names()] == ["p4", "p5"]
    assert reader.chosen("reason") == "not in AFTER's results"


def test_each_sides_compiler_and_commit_are_named(mouse):
    def side(version, **more):
        target = {"compiler": f"radv Mesa {version}", "device": "", "identity": version}
        return run(shader("a", Instrs=1), configuration="radv", targets={"navi10": target}, **more)

    commit = {"id": "c0ffee" * 6, "subject": "aco: <b>", "modified": True}
    mouse.open(compare(side("22.3.6"), side("26.1.6", commit=commit)))
    assert mouse.texts("header li") == [
        "BEFORE radv Mesa 22.3.6",
        "AFTER radv Mesa 26.1.6; commit c0ffeec0ffee (aco: <b>) with uncommitted changes",
    ]


def test_a_long_diff_in_a_narrow_window(reader):
    diffs = dict.fromkeys(diffs_of("offscreen/a1/fs", "offscreen2/a2/fs"), DIFF + " s_nop 0\n" * 300)
    reader.page.set_viewport_size(NARROW)
    reader.open(two_vendors(), "#navi10/offscreen/a1/fs?statistic=VGPRs&sort=statistic", diffs=diffs)
    assert reader.box("#diff tbody")["y"] < NARROW["height"] / 3
    for _ in range(2):
        assert reader.find("#shader").evaluate("(dialog) => dialog.scrollTop") == 0
        reader.page.keyboard.press("PageDown")
        expect(reader.find("#diff thead")).not_to_be_in_viewport()
        expect(reader.find("#close")).to_be_in_viewport(ratio=1)
        reader.press("#next-shader")


def test_the_table_follows_the_open_shader_to_its_page(reader):
    reader.open(
        compare(*(run(*(shader(f"p{each}", Instrs=value) for each in range(30))) for value in (1, 2)))
    )
    reader.visit(f"{reader.page.url}#navi10/{reader.names()[-1]}")
    reader.press("#next-shader")
    name = reader.text("#shader-name code")
    reader.close_shader()
    assert reader.names()[0] == name == reader.page.evaluate("document.activeElement.textContent")


def test_copy_and_a_link_to_a_diff_in_a_sandboxed_frame(tab, tmp_path):
    """The browser complains that it has refused the clipboard's newer interface, so this takes no `page`."""
    tab.set_viewport_size(WIDE)
    mouse = Mouse(tab, tmp_path)
    report = mouse.write(two_vendors(), "framed", diffs_of("offscreen/a1/fs"))
    mouse.page.goto(framed(report, "#navi10/offscreen/a1/fs").as_uri())
    frame = mouse.page.frame_locator("iframe")
    expect(frame.locator("#diff .added")).to_have_text("v_mad_f16 v0")
    frame.locator("#close").click()
    frame.locator("#copy").click()
    expect(frame.locator("#copy")).to_have_text("Copied")
    mouse.find("textarea").press("Control+V")
    assert mouse.find("textarea").input_value() == block(two_vendors(), "framed")


def test_the_trend_page_in_a_narrow_and_dark_window(mouse, tmp_path):
    names = ["Instrs", "CodeSize", "VGPRs", "Latency", "VALU", "SALU", "Copies", "VClause"]
    runs = [run(shader("a", **dict.fromkeys(names, 100 + step))) for step in range(5)]
    found = trends(lambda numbers, _: (runs[each] for each in numbers), len(runs), Selection(), False)
    (tmp_path / "trend.html").write_text(as_page(found, 3))
    mouse.page.set_viewport_size(NARROW)
    mouse.page.emulate_media(color_scheme="dark")
    mouse.page.goto((tmp_path / "trend.html").as_uri())
    assert mouse.page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
    assert mouse.box("svg text")["height"] >= 11
    assert luminance(mouse.find("body").evaluate("(each) => getComputedStyle(each).backgroundColor")) < 0.05
    fills = mouse.page.locator("svg text").evaluate_all(
        "(all) => all.map((each) => getComputedStyle(each).fill)"
    )
    assert min(map(luminance, fills)) > 0.5
    mouse.find(".scroll").evaluate("(frame) => (frame.scrollLeft = 1000)")
    assert 0 <= mouse.box("th:has-text('the run')")["x"] < 20


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_a_narrow_window_and_a_dark_scheme(reader):
    def style(selector, name):
        return reader.find(selector).evaluate("(each, name) => getComputedStyle(each)[name]", name)

    reader.page.set_viewport_size(NARROW)
    reader.open(two_vendors(), diffs=diffs_of("offscreen/a1/fs"))
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
    assert reader.box("#copy")["bottom"] <= reader.box("#block")["y"]
    assert (
        reader.box("#scatter")["width"] > 320 and reader.box("#shaders .reason")["right"] <= NARROW["width"]
    )
    reader.press("#shaders button:text-is('Instrs')")
    name, numbers = reader.box("#shaders tbody th"), reader.box("#shaders td:has-text('100 → 130')")
    assert 0 <= name["x"] < name["right"] <= numbers["x"] < numbers["right"] <= NARROW["width"]

    for scheme, is_dark in (("light", False), ("dark", True)):
        reader.page.emulate_media(color_scheme=scheme)
        paper = luminance(style("body", "backgroundColor"))
        assert (paper < 0.05) == is_dark
        for selector in ("body", "a", ".faint", "td.worse", "td.better"):
            darker, lighter = sorted((paper, luminance(style(selector, "color"))))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5  # WCAG's level AA
        assert style("#scatter text", "fill") == style(".faint", "color")
    reader.press("#shaders a:text-is('offscreen/a1/fs')")
    assert reader.find("#shader").evaluate("(dialog) => dialog.scrollWidth <= dialog.clientWidth")


def test_copy_from_a_file_and_over_plain_http(reader, tmp_path):
    def pasted():
        reader.page.goto("data:text/html,<textarea></textarea>")
        reader.find("textarea").press("Control+V")
        return reader.find("textarea").input_value()

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            for folder, secure in (
                (tmp_path.as_uri(), True),
                (f"http://{PLAIN_HOST}:{server.server_port}", False),
            ):
                label = f"{type(reader).__name__} {secure}"
                reader.visit(f"{folder}/{reader.write(two_vendors(), label).name}")
                assert reader.page.evaluate("isSecureContext") == secure
                reader.press("#copy")
                expect(reader.find("#copy")).to_have_text("Copied")
                assert pasted() == block(two_vendors(), label)
        finally:
            server.shutdown()


def test_users_text_stays_text(mouse):
    attack = HOSTILE_NAMES[1]
    comparison = hostile()
    for side in (comparison.before, comparison.after):
        side.metadata["words"] = ["builtin"]
    diffs = {("navi10", row): f"{DIFF}+{attack}<!--" for row in range(len(HOSTILE_NAMES))}
    mouse.open(comparison, label=attack, diffs=diffs)
    names = [printable(f"{name}/{name}/{name}") for name in HOSTILE_NAMES]
    assert sorted(mouse.names()[1:]) == sorted(names)
    assert sorted(mouse.texts("#totals tbody th")) == sorted(map(printable, HOSTILE_NAMES))
    assert mouse.text("#block") == block(comparison, attack)
    mouse.press("#lost a:has(code)")
    assert mouse.text("#shader-status").startswith("Lost")
    for name in mouse.names()[1:]:
        mouse.press("#next-shader")
        assert shlex.split(mouse.text("#command")) == ["fossil-db", "explain", "--target", "navi10", name]
        assert mouse.texts("#diff .added")[-1] == f"{attack}<!--"
    assert mouse.page.title() == f"{attack} → {attack} · fossil-db ({attack})"
    assert mouse.page.locator("script, img").count() == 2


def test_names_with_the_marks_of_an_address(mouse):
    pipeline = "dir/50% a+b?c=d&e#f.frag:main"
    before, after = (run(shader(pipeline, stage="miss#2", MaxWaves=waves)) for waves in (8, 4))
    mouse.open(compare(before, after))
    for link in ("#notes a", "#shaders tbody a"):
        mouse.press(link)
        assert mouse.text("#shader-name") == f"game/{pipeline}/miss#2 on navi10"
        mouse.close_shader()
