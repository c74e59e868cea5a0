"""A result as JSON, as a table for the terminal or a spreadsheet, and as a page."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from xml.etree.ElementTree import Element

from mxflow._bench import machine, page
from mxflow._bench.names import is_peer
from mxflow._console import printable
from mxflow._files import write_whole

Row: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1

_ERRORS = (
    "the error is the largest difference as a share of the largest magnitude, the RMS error is a share of the outputs' "
    "spread, and top-1 counts the frames with the same best class."
)

# What a spreadsheet would compute, or take for a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"""\s*( [=+\-@].* | [\d.,][\d\s.,:/%+\-]*(e[+-]?\d+)? | true | false
           | [\d\s.\-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[\d\s.\-]*\d )\s*""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def percent(value: float) -> str:
    return f"{value:.0%}"


def times(value: float) -> str:
    return f"{value:.2f}x"


class Column(NamedTuple):
    title: str
    key: str  # Dots lead into objects and lists.
    show: Callable[[Any], str] | None = figure  # None for text.

    def value_in(self, row: Row) -> Any:
        value: Any = row
        for part in self.key.split("."):
            value = value[int(part)] if isinstance(value, list) else value.get(part) if value else None
        return value

    def text_in(self, row: Row) -> str:
        value = self.value_in(row)
        return "" if value is None else self.show(value) if self.show else printable(value)


ENGINE = Column("Engine", "engine", None)
ERROR = Column("Error", "error", "{:.0e}".format)
RMS_ERROR = Column("RMS error", "rms_error", lambda share: f"{100 * share:.2g}%" if share < 0.1 else percent(share))
TOP1 = Column("Top-1", "top1_agreement", percent)
LOAD = Column("Load ms", "load_ms")
MEDIAN = Column("Median ms", "latency_ms.median")
SPREAD = Column("Spread", "spread", percent)
MEMORY = Column("Peak MiB", "peak_memory_mb")
FAILURE = Column("Failure", "failure", None)


@dataclass
class Report:
    command: str
    title: str
    columns: Sequence[Column]
    rows: list[Row]
    data: dict[str, Any]  # What the JSON holds beside the rows and the machine.
    findings: list[str] = field(default_factory=list)  # Sentences below the table.
    plots: list[Element] = field(default_factory=list)

    @property
    def has_failure(self) -> bool:
        return any(row.get("failure") or row.get("is_regression") for row in self.rows)

    def write(self, folder: Path) -> str:
        """Returns the JSON."""
        head = {"format": FORMAT_VERSION, "command": self.command, "date": datetime.now(UTC).isoformat("T", "seconds")}
        setting: dict[str, Any] = {"machine": machine.describe(), "versions": machine.versions()}
        oracles = " or ".join(dict.fromkeys(row["checked_against"] for row in self.rows if row.get("checked_against")))
        text = json.dumps(head | setting | self.data | {"rows": self.rows}, indent=2) + "\n"
        write_whole(folder / "results.json", [text.encode()])
        write_whole(folder / "results.csv", [delimited(self.columns, self.rows, ",").encode("utf-8-sig")])
        gpus = setting["machine"].get("gpus", [])
        facts = {
            "Date": head["date"],
            "Machine": "{cpu}, {cores} cores, {memory_mb} MiB; {system}".format(**setting["machine"]),
            "GPUs": "; ".join("{name}, {memory}, driver {driver}".format(**gpu) for gpu in gpus),
            "Versions": ", ".join(f"{name} {version}" for name, version in setting["versions"].items()),
            "Engines": "; ".join(dict.fromkeys(row["version"] for row in self.rows if row.get("version"))),
            "Method": ", ".join(f"{name}: {value}" for name, value in self.data.get("method", {}).items() if value),
            "Checks": oracles and f"Outputs are held against {oracles}; {_ERRORS}",
            "Spread": "The range of the rounds' medians, as a share of their median. Whiskers show that range."
            * (SPREAD in self.columns),
        }
        columns = self._filled_columns()
        table = page.table(
            [(column.title, column.show is None) for column in columns],
            [
                ([column.text_in(row) for column in columns], bool(row.get("failure") or row.get("is_regression")))
                for row in self.rows
            ],
        )
        html = page.document(f"mxbench {self.command}: {self.title}", self.findings, [*self.plots, table], facts)
        write_whole(folder / "report.html", [html.encode()])
        return text

    def as_text(self) -> str:
        columns = self._filled_columns()
        lines = [
            [column.title for column in columns],
            *([column.text_in(row) for column in columns] for row in self.rows),
        ]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        aligns = [str.rjust if column.show else str.ljust for column in columns]
        table = (
            "  ".join(align(cell, width) for align, cell, width in zip(aligns, line, widths, strict=True)).rstrip()
            for line in lines
        )
        return "".join(f"{line}\n" for line in [*table, *map(printable, self.findings)])

    def _filled_columns(self) -> list[Column]:
        return [column for column in self.columns if any(column.text_in(row) for row in self.rows)]


def delimited(columns: Sequence[Column], rows: Sequence[Row], delimiter: str) -> str:
    text = io.StringIO()
    # Where a spreadsheet splits at semicolons, only quotes keep a name in one cell.
    quoting: Any = csv.QUOTE_ALL if delimiter == "," else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    for cells in [
        [column.title for column in columns],
        *([column.value_in(row) for column in columns] for row in rows),
    ]:
        writer.writerow(map(_cell, cells))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    if not isinstance(value, str):
        return value
    return "'" * bool(_NOT_TEXT.fullmatch(value)) + printable(value)


def latency_plot(title: str, rows: Sequence[Row], label: Callable[[Row], str] = lambda row: row["engine"]) -> Element:
    timed = [(row, row["latency_ms"]["median"], row["round_medians_ms"]) for row in rows if row.get("latency_ms")]
    return page.bars(
        title,
        [
            page.Bar(label(row), ms, figure(ms), is_peer(row["engine"]), (min(all_ms), max(all_ms)))
            for row, ms, all_ms in timed
        ],
    )


def column_plot(
    title: str, rows: Sequence[Row], column: Column, label: Callable[[Row], str] = lambda row: row["engine"]
) -> Element:
    known = [row for row in rows if column.value_in(row) is not None]
    return page.bars(
        title,
        [page.Bar(label(row), column.value_in(row), column.text_in(row), is_peer(row["engine"])) for row in known],
    )
