"""A trend as a table."""

from collections.abc import Sequence

from fossil_reports.names.figures import number
from fossil_reports.names.words import lines, printable
from fossil_reports.trend.course import Trend

KEY = "Each cell is the change from the run before. * marks the largest steps."


def title(trend: Trend) -> str:
    name = f"{trend.api.tool} ({printable(trend.target)})" if trend.target else "fossil-db"
    return f"{name}: totals over {trend.basis}"


def largest_steps(trend: Trend, count: int, most_statistics: int) -> list[tuple[int, str]]:
    """Each marked run's place, and how it changed the totals."""
    steps = []
    for place, courses in trend.marks(count):
        changes = [
            f"{printable(course.statistic.printed)} {course.change(place - 1, place)}"
            + " (worse)" * course.is_worse(place)
            for course in courses[:most_statistics]
        ]
        rest = [f"and {len(courses) - most_statistics} more"] if courses[most_statistics:] else []
        steps.append((place, ", ".join(changes + rest)))
    return steps


def as_table(trends: Sequence[Trend], marked: int) -> str:
    return "\n".join(lines(_text(trend, marked)) for trend in trends)


def _text(trend: Trend, marked: int) -> list[str]:
    text = [title(trend), *trend.caveats, ""]
    if not trend.moving:
        return [*text, trend.without_moves]
    rows = cells(trend, marked)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    text += [f"{'  '.join(map(str.rjust, row[:-1], widths))}  {row[-1]}".rstrip() for row in rows]
    text += ["", KEY, ""]
    for place, changes in largest_steps(trend, marked, 4):
        text += [f"{place + 1}: {printable(trend.labels[place])}", f"  {changes}"]
    return text


def cells(trend: Trend, marked: int) -> list[list[str]]:
    """The run's name is last, since it is of any length."""
    courses, last = trend.moving, len(trend.labels) - 1
    marks = {mark.place for mark in trend.marks(marked)}
    rows = [["", *(printable(course.statistic.printed) for course in courses), "Run"]]
    rows.append(["1", *(number(course.totals[0]) for course in courses), printable(trend.labels[0])])
    for place in range(1, last + 1):
        steps = [course.change(place - 1, place) if course.step(place) else "." for course in courses]
        rows.append([f"{'*' * (place in marks)}{place + 1}", *steps, printable(trend.labels[place])])
    rows.append(["Last", *(number(course.totals[last]) for course in courses), ""])
    return [*rows, ["Overall", *(course.change(0, last) for course in courses), ""]]
