"""Every relative link in the Markdown files resolves, and so does every page that the source names."""

import re
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tests.support.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCE_FOLDERS = ("fossil", "compiler", "reports", "datasets", "benchmarks", "tools", "tests")


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    tokens = parse(page)
    found = set()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[index + 1].children)
            anchor = name = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{name}-{repeats}"
            found.add(anchor)
    return found


def broken_links(page):
    parts = [part for token in parse(page) for part in token.children or ()]
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in anchors(target)):
            yield link


def test_links_resolve():
    assert ROOT / "docs/running.md" in PAGES
    assert [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `fossil.toml` file\n\n[good](#the-fossiltoml-file) [bad](a.md#gone) ![bad](b.png)\n\n"
        "| A |\n|---|\n| [bad](c.md) |\n"
    )
    assert list(broken_links(page)) == ["a.md#gone", "b.png", "c.md"]


def test_pages_named_in_the_source_exist():
    stale = [
        f"{source.relative_to(ROOT)}: {name}"
        for folder in SOURCE_FOLDERS
        for source in (ROOT / folder).rglob("*.py")
        for name in re.findall(r"\bdocs/[\w/-]+\.md", source.read_text(encoding="utf-8"))
        if not (ROOT / name).exists()
    ]
    assert stale == []
