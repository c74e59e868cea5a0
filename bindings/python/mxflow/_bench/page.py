"""The parts of a report's page. They are built as a tree, so that text can never become markup."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

import numpy as np

from mxflow._console import printable
from mxflow._elements import Array

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 76rem; margin: 2rem auto; padding: 0 1rem;
       overflow-wrap: anywhere }
h1 { font-size: 1.5rem } figcaption, dt { font-weight: 600 }
main { display: flex; flex-wrap: wrap; gap: 1.5rem 3rem }
figure { margin: 0; flex: 1 1 26rem; min-width: 0 } .wide { flex-basis: 100%; min-width: 0; overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #dfe3e8 }
.text { text-align: left; white-space: normal; min-width: 7rem } .bad { background: #fdeaea }
.bars { display: grid; grid-template-columns: fit-content(45%) 1fr auto; gap: .3rem .6rem; align-items: center }
.track { position: relative; height: 1.1rem } .track * { position: absolute }
.bar { height: 100%; background: #2f6fd0 } .peer { background: #9aa5b4 }
.whisker { top: 25%; height: 50%; box-sizing: border-box; border: solid #111; border-width: 0 1px;
           background: linear-gradient(#111, #111) center / 100% 1px no-repeat }
.heat td { border: 2px solid white } .best { outline: 3px solid #e07b00; outline-offset: -3px; font-weight: 700 }
svg { width: 100%; height: 5rem; fill: #2f6fd0 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem; color: #515c6b; margin-top: 2rem }
dd { margin: 0 }
"""
_WAVE_COLUMNS = 800


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    is_peer: bool
    whisker: tuple[float, float] | None = None


def _tag(name: str, *contents: Element | str, kind: str = "", **attributes: str) -> Element:
    element = Element(name, attributes | ({"class": kind} if kind else {}))
    element.text = printable("".join(part for part in contents if isinstance(part, str)))
    element.extend(part for part in contents if isinstance(part, Element))
    return element


def document(title: str, findings: Sequence[str], parts: Sequence[Element], facts: Mapping[str, Any]) -> str:
    style = Element("style")
    style.text = _STYLE
    viewport = Element("meta", {"name": "viewport", "content": "width=device-width"})
    head = _tag("head", _tag("meta", charset="utf-8"), viewport, _tag("title", title), style)
    terms = [element for name, text in facts.items() if text for element in (_tag("dt", name), _tag("dd", text))]
    body = _tag(
        "body", _tag("h1", title), *(_tag("p", text) for text in findings), _tag("main", *parts), _tag("dl", *terms)
    )
    return "<!doctype html>\n" + tostring(_tag("html", head, body, lang="en"), "unicode", method="html") + "\n"


def table(columns: Sequence[tuple[str, bool]], rows: Sequence[tuple[Sequence[str], bool]]) -> Element:
    """Columns are a title and whether they hold text. Rows are cells and whether they are bad."""
    kinds = ["text" * is_text for _, is_text in columns]

    def line(name: str, cells: Sequence[str], is_bad: bool = False) -> Element:
        return _tag(
            "tr", *(_tag(name, cell, kind=kind) for cell, kind in zip(cells, kinds, strict=True)), kind="bad" * is_bad
        )

    head = _tag("thead", line("th", [title for title, _ in columns]))
    return _tag(
        "div", _tag("table", head, _tag("tbody", *(line("td", *row) for row in rows)), kind="results"), kind="wide"
    )


def bars(title: str, values: Sequence[Bar]) -> Element:
    most = max((max(bar.value, *(bar.whisker or (0,))) for bar in values), default=0) or 1
    cells = []
    for bar in values:
        marks = [_tag("div", kind="bar peer" if bar.is_peer else "bar", style=f"width:{bar.value / most:.2%}")]
        if bar.whisker:
            low, high = bar.whisker
            marks.append(_tag("div", kind="whisker", style=f"left:{low / most:.2%};width:{(high - low) / most:.2%}"))
        cells += [_tag("span", bar.label), _tag("div", *marks, kind="track"), _tag("span", bar.text)]
    return _tag(
        "figure", _tag("figcaption", title), _tag("div", *cells, kind="bars") if cells else _tag("p", "None ran.")
    )


def heat_map(title: str, corner: str, cells: Mapping[tuple[str, str], tuple[float | None, str]]) -> Element:
    """Cells are a value and its text, by the labels of their row and column."""
    values = [value for value, _ in cells.values() if value is not None]
    least, most = min(values, default=0), max(values, default=0)

    def cell(value: float | None, text: str) -> Element:
        if value is None:
            return _tag("td", text)
        share = (value - least) / ((most - least) or 1)
        colours = f"background:hsl(215 70% {95 - 62 * share:.0f}%);color:{'white' if share > 0.62 else 'black'}"
        return _tag("td", text, kind="best" * (value == most), style=colours)

    rows, columns = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    lines = [_tag("tr", *(_tag("th", label) for label in [corner, *columns]))]
    lines += [_tag("tr", _tag("th", row), *(cell(*cells[row, column]) for column in columns)) for row in rows]
    return _tag("figure", _tag("figcaption", title), _tag("table", *lines, kind="heat"), kind="wide")


def waveform(title: str, samples: Array) -> Element:
    parts = np.array_split(samples / (np.abs(samples).max() or 1), min(_WAVE_COLUMNS, samples.size))
    outline = [(at, -part.max()) for at, part in enumerate(parts)] + [
        (at, -part.min()) for at, part in enumerate(parts)
    ][::-1]
    shape = _tag("polygon", points=" ".join(f"{at},{level:.3f}" for at, level in outline))
    plot = _tag("svg", shape, viewBox=f"0 -1 {len(parts)} 2", preserveAspectRatio="none")
    return _tag("figure", _tag("figcaption", title), plot, kind="wide")
