"""A report as one HTML page that loads nothing and runs nothing. All text in it stays text."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from models.atomic import write_atomically

COLOURS = ("#1f5fbf", "#d9730d", "#1a8a5a", "#b3306b", "#6b55c4", "#7a6a3a", "#4d9bb5", "#555555")
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "font.size": 9.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fraudstream",
    # A column's name may hold dollar signs.
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Chart:
    title: str
    image: str
    wide: bool


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Table | Chart]
    """A string is a paragraph. Charts stand two abreast unless they are wide."""


def chart(
    title: str, draw: Callable[[Axes], object], *, wide: bool = False, height: float = 3.8
) -> Chart:
    """What `draw` puts on the axes. `height` is in inches."""
    svg = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((10.6 if wide else 5.2, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Chart(title, base64.b64encode(svg.getvalue()).decode(), wide)


def write_page(path: Path, title: str, lead: str, sections: Sequence[Section]) -> None:
    source = Path(__file__).with_name("page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    write_atomically(path, template.render(title=title, lead=lead, sections=sections).encode())
