"""Numbers as Mesa's commit messages print them."""

Number = int | float


def number(value: Number) -> str:
    if isinstance(value, float):
        import numpy as np  # Not above, since OpenGL's workers load this module.

        return np.format_float_positional(value + 0.0, precision=12, fractional=False, trim="-")
    return str(value)


def signed(value: Number) -> str:
    return ("+" if value > 0 else "") + number(value)


def relative_change(before: Number, after: Number) -> float | None:
    """after/before - 1, with the sign of the change; None when something came of nothing."""
    if before == 0:
        return 0.0 if after == 0 else None
    return (after / before - 1) * (1 if before > 0 else -1)


def percent(before: Number, after: Number) -> str:
    """`-9.73%`. By the convention of Mesa's reports a change from or to zero is infinite."""
    change = relative_change(before, after)
    if change is None or (after == 0 and before != 0):
        return "+inf%" if after > before else "-inf%"
    return f"{change:+.2%}"


def transition(before: Number, after: Number) -> str:
    return f"{number(before)} -> {number(after)} ({percent(before, after)})"


def share(part: int, whole: int) -> str:
    return f"{part / whole:.2%}"
