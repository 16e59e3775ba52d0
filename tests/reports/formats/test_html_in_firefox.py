"""What differs between browsers: the clipboard, and unpacking a diff."""

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from fossil_reports.compare.comparer import compare
from fossil_reports.formats.block import block
from fossil_reports.formats.html import as_html
from tests.support.needs import program
from tests.support.pages import framed
from tests.support.runs import run, shader

PATIENCE_SECONDS = 120


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    browser = Marionette(
        bin=program("firefox-esr"),
        port=0,
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
        prefs={"network.dns.disabled": True, "network.proxy.type": 0},
    )
    browser.start_session()
    yield browser
    browser.cleanup()


@pytest.mark.parametrize("is_sandboxed", [False, True])
def test_a_link_to_a_diff_and_copy(firefox, tmp_path, is_sandboxed):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_for(selector, text):
        Wait(firefox, PATIENCE_SECONDS).until(
            lambda _: [each.text for each in firefox.find_elements(By.CSS_SELECTOR, selector)] == [text]
        )

    comparison = compare(*(run(shader("a", Instrs=value)) for value in (1, 2)))
    label, address = str(is_sandboxed), f"#navi10/{comparison.targets[0].name(0)}"
    report = tmp_path / "report.html"
    report.write_text(as_html(comparison, label, {("navi10", 0): "--- a\n+++ b\n@@\n+s_nop 0\n"}), "utf-8")
    firefox.navigate(framed(report, address).as_uri() if is_sandboxed else report.as_uri() + address)
    if is_sandboxed:
        firefox.switch_to_frame(0)
    wait_for("#diff .added", "s_nop 0")
    find("#close").click()
    find("#copy").click()
    wait_for("#copy", "Copied")
    firefox.navigate(framed(report, "").as_uri())
    find("textarea").send_keys(Keys.CONTROL, "v")
    assert find("textarea").get_property("value") == block(comparison, label)
