"""One page that needs no other file, and leads from a regression to the assembly that caused it."""

import base64
import hashlib
import json
from html import escape
from importlib import resources
from string import Template

from fossil_reports.compare.comparison import Comparison
from fossil_reports.formats.html import summary
from fossil_reports.formats.html.data import Diffs, page_data
from fossil_reports.formats.pasted import pasted

# They share one scope, and each uses only those before it.
_SCRIPTS = (
    "elements", "figures", "target", "address", "search", "selection", "controls", "totals",
    "charts", "scatter", "applications", "table", "diff", "shader", "main",
)  # fmt: skip
_STYLES = ("base", "summary", "explorer", "charts", "shader")


def as_html(comparison: Comparison, label: str | None = None, diffs: Diffs | None = None) -> str:
    script = "\n".join(page_file(f"scripts/{name}.js") for name in _SCRIPTS)
    before, after = summary.text(comparison.before.title), summary.text(comparison.after.title)
    product = summary.text(f"fossil-db ({label})" if label else "fossil-db")
    return Template(page_file("page.html")).substitute(
        product=product,
        before=before,
        after=after,
        compilers=summary.compilers(comparison),
        glance=summary.glance(comparison),
        lost=summary.lost_shaders(comparison),
        notes=summary.notes(comparison),
        block=escape(pasted(comparison, label)),
        data=json.dumps(page_data(comparison, diffs or {}), separators=(",", ":")).replace("<", "\\u003c"),
        style="\n".join(page_file(f"styles/{name}.css") for name in _STYLES),
        script=script,
        allowed_scripts=_policy_hash(script),
    )


def page_file(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text("utf-8")


def _policy_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
