"""The top of the page, which is about the whole comparison and needs no script."""

import math
from collections import Counter
from html import escape
from urllib.parse import quote, urlencode

from fossil_reports.compare.caveats import caveats
from fossil_reports.compare.comparison import Comparison, TargetComparison, shader_names
from fossil_reports.compare.findings import Finding, findings
from fossil_reports.compare.measure import Total
from fossil_reports.formats.html.data import reasons
from fossil_reports.formats.times import time_details
from fossil_reports.names.figures import number, percent, share
from fossil_reports.names.words import counted, lines, printable

_MOST_REASONS = 8
_LONGEST_REASON = 400


def text(users: str) -> str:
    return escape(printable(users))


def _link(content: str, target: TargetComparison, shader: str = "", **view: str) -> str:
    """To an address as scripts/address.js reads it."""
    path = quote(printable(f"{target.part.name}/{shader}" if shader else target.part.name), safe="/:")
    query = urlencode({key: printable(value) for key, value in view.items()})
    kind = "" if shader else ' class="to-explorer"'
    return f'<a{kind} href="#{escape(f"{path}?{query}" if query else path)}">{content}</a>'


def _shader_link(target: TargetComparison, name: str) -> str:
    return _link(f"<code>{text(name)}</code>", target, name)


def _bullets(items: list[str], kind: str) -> str:
    return f'<ul class="{kind}">{"".join(f"<li>{item}</li>" for item in items)}</ul>' if items else ""


def compilers(comparison: Comparison) -> str:
    """Two configurations can read alike, and be years apart."""
    items = []
    for side, run in (("BEFORE", comparison.before), ("AFTER", comparison.after)):
        facts = list(dict.fromkeys(each["compiler"] for each in run.metadata.get("targets", {}).values()))
        if commit := run.metadata.get("commit"):
            edits = " with uncommitted changes" * commit["modified"]
            facts.append(f"commit {commit['id'][:12]} ({commit['subject']}){edits}")
        if facts:
            items.append(f"<b>{side}</b> {text('; '.join(facts))}")
    return _bullets(items, "compilers faint")


def glance(comparison: Comparison) -> str:
    """A line or two for each target. Vendors share few statistics, so these are no columns."""
    rows = []
    for target in comparison.targets:
        totals = sorted(target.totals(), key=_relative_size, reverse=True)
        worse = [_change(target, total) for total in totals if total.worsening > 0]
        better = [_change(target, total) for total in totals if total.worsening < 0]
        if len(target.lost):
            worse.insert(0, _link(f"<b>{len(target.lost)} lost</b>", target, status="lost"))
        if len(target.gained):
            better.insert(0, _link(f"<b>{len(target.gained)} gained</b>", target, status="gained"))
        sides = [
            f'<div class="side"><span class="{kind}">{kind.title()}</span>{_bullets(items, "changes")}</div>'
            for kind, items in (("worse", worse), ("better", better))
            if items
        ]
        if target.affected_count and not any(total.changed for total in totals):
            sides.append("<p>No total that is shown changed.</p>")
        name = _link(text(target.part.name or "All shaders"), target)
        limits = _bullets([escape(line) for line in caveats(target.omissions)], "caveats")
        rows.append(
            f'<div class="target"><div><h3>{name}</h3><p class="extent">{_extent(target)}</p></div>'
            f"<div>{''.join(sides)}{limits}</div></div>"
        )
    return "\n".join(rows)


def _relative_size(total: Total) -> float:
    return abs(total.worsening / total.before) if total.before else math.inf


def _change(target: TargetComparison, total: Total) -> str:
    statistic = total.statistic
    content = (
        f'<span title="{number(total.before)} → {number(total.after)}">'
        f"{text(statistic.printed)} <b>{percent(total.before, total.after)}</b></span>"
    )
    order = {} if total.worsening > 0 else {"order": "reverse"}
    return _link(content, target, statistic=statistic.name, sort="statistic", **order)


def _extent(target: TargetComparison) -> str:
    compared = len(target.shaders)
    if not compared:
        return "<b>No shader compiled on both sides</b>"
    if target.affected_count:
        return f"{target.affected_count} of {compared} affected ({share(target.affected_count, compared)})"
    shaders = counted(compared, "compared shader")
    if unseen := int((~target.code.whole).sum()):
        wholly = " wholly" if target.code.hashed.all() else ""
        unknown = f"The code of {unseen} could not be{wholly} compared"
        return f"<b>No change in the statistics</b> of {shaders}. {unknown}"
    if target.omissions.time:
        return f"No change in the code of {shaders}"
    if caveats(target.omissions):
        return f"No change in {shaders}, <b>but see what is left out</b>"
    return f"<b>No change</b> in {shaders}"


def lost_shaders(comparison: Comparison) -> str:
    """For each target, the commonest reasons, each a filter of the table."""
    parts = []
    for target in comparison.targets:
        if not len(target.lost):
            continue
        why, names = reasons(target.lost, "AFTER").tolist(), list(shader_names(target.lost))
        common = Counter(why).most_common()
        items = [
            f"{_link(counted(count, 'shader'), target, status='lost', reason=reason)}: "
            f'<span class="reason">{text(_shortened(reason))}</span>, '
            f"{'such as ' if count > 1 else 'in '}{_shader_link(target, names[why.index(reason)])}"
            for reason, count in common[:_MOST_REASONS]
        ]
        if rest := common[_MOST_REASONS:]:
            others = counted(sum(count for _, count in rest), "more shader")
            items.append(_link(f"{others}, for {counted(len(rest), 'other reason')}", target, status="lost"))
        parts.append(_heading(comparison, target) + _bullets(items, "reasons"))
    return (
        f'<section id="lost"><h2 class="worse">Lost shaders</h2>{"".join(parts)}</section>' if parts else ""
    )


def _shortened(reason: str) -> str:
    return reason if len(reason) <= _LONGEST_REASON else f"{reason[:_LONGEST_REASON]}…"


def _heading(comparison: Comparison, target: TargetComparison) -> str:
    return f"<h3>{text(target.part.name)}</h3>" if len(comparison.targets) > 1 else ""


def notes(comparison: Comparison) -> str:
    parts = [_bullets([f"Warning: {text(warning)}" for warning in comparison.warnings], "caveats")]
    for target in comparison.targets:
        items = [_finding(target, each) for each in findings(target) if each.kind != "lost"]
        if items:
            parts.append(_heading(comparison, target) + _bullets(items, "findings"))
        if details := escape(lines(time_details(target))):
            parts.append(
                f"<details><summary>Compile time on {text(target.part.name)}</summary>"
                f"<pre>{details}</pre></details>"
            )
    return f'<section id="notes"><h2>Notes</h2>{"".join(parts)}</section>' if any(parts) else ""


def _finding(target: TargetComparison, finding: Finding) -> str:
    shaders = shader_names(target.edited.head(1)) if finding.row is None else [target.name(finding.row)]
    return finding.worded(lambda name: _shader_link(target, name) if name in shaders else text(name))
