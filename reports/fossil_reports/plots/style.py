"""What all pictures share: colours, lettering and saving."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from fossil_reports.choices import picture_format
from fossil_reports.names.statistics import Statistic
from fossil_reports.names.words import printable

# Okabe and Ito's blue and vermilion, which differ under every common colour blindness.
HELPED, HURT = "#0072b2", "#d55e00"
INK, FAINT, GRID = "#222222", "#6b6b6b", "#e4e4e4"
_DOTS_PER_INCH = 110
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(
            {
                "text.parse_math": False,  # A name with two dollar signs is not a formula.
                "svg.fonttype": "none",
                "svg.hashsalt": "fossil-db",
                "font.size": 9,
                "text.color": INK,
                "xtick.color": INK,
                "ytick.color": INK,
                "axes.titlesize": 10.5,
                "axes.titleweight": "bold",
                "axes.titlelocation": "left",
                "axes.edgecolor": FAINT,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.axisbelow": True,
                "grid.color": GRID,
                "legend.frameon": False,
            }
        )
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class Picture(Figure):
    """A notebook shows a plain figure only once pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        with house_style():
            return encoded(self, "png")


def shortened(text: str, limit: int) -> str:
    """Cut in the middle, since names differ at either end."""
    text = printable(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[len(text) - (limit - 1) // 2 :]}"


def statistic_label(statistic: Statistic) -> str:
    return shortened(statistic.printed, 22) + (" ↑" if statistic.more_is_better else "")


def percent_tick(value: float, _position: object = None) -> str:
    return f"{value:+,g}%" if value else "0"


def encoded(figure: Figure, kind: str) -> bytes:
    """Call inside `house_style`."""
    picture = io.BytesIO()
    figure.savefig(picture, format=kind, dpi=_DOTS_PER_INCH, metadata=_UNDATED[kind])
    return picture.getvalue()


def save(figure: Figure, path: Path) -> None:
    path.write_bytes(encoded(figure, picture_format(path)))
