"""The links and paths in the Markdown files resolve, and so does every page that the source names."""

import re
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tests.support.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("datasets/*/*.md")])
SOURCE_FOLDERS = ("fossil", "compiler", "reports", "datasets", "benchmarks", "tools", "tests")
OTHERS_FILES = {"report.py", "report-fossil.py", "./stats.py", "tools/stats.py"}
OTHERS_FOLDERS = {"shaders", "ml"}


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


def project_paths():
    """Every file and folder, under each ending of its path: `isa/targets.py` stands for the compiler's."""
    files = [path for folder in (*SOURCE_FOLDERS, "docs", ".ci") for path in (ROOT / folder).rglob("*")]
    paths = {
        path.relative_to(ROOT).parts for path in files if "__pycache__" not in path.parts and path.is_file()
    }
    return {
        "/".join(parts[start:end])
        for parts in paths
        for end in range(1, len(parts) + 1)
        for start in range(end)
    }


def missing_paths(page, known):
    """A word in code is ours if it is a Python file, or starts with one of our folders."""
    tokens = [part for token in parse(page) for part in (token, *(token.children or ()))]
    code = " ".join(token.content for token in tokens if token.type in ("code_inline", "code_block", "fence"))
    for word in re.findall(r"(?<![\w/.~$}-])[\w.][\w./-]*", code):
        # Capitals stand for any name, as in datasets/shaders/APP/.
        path = re.sub(r"/[A-Z]+\b.*", "", word).rstrip("/")
        is_ours = path.endswith(".py") or ("/" in word and path.split("/")[0] in known - OTHERS_FOLDERS)
        if is_ours and path not in known and word not in OTHERS_FILES:
            yield word


def test_paths_named_in_the_docs_exist():
    known = project_paths()
    assert [f"{page.name}: {path}" for page in PAGES for path in missing_paths(page, known)] == []


def test_missing_paths_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("`isa/targets.py` `isa/gone/` `gone.py` `/usr/lib`\n\n    pytest tests/compiler/gone\n")
    assert list(missing_paths(page, project_paths())) == ["isa/gone/", "gone.py", "tests/compiler/gone"]
