"""Holding a suite's rows against those of an earlier run."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mxflow._bench import machine
from mxflow._bench.accuracy.outcome import main_figure
from mxflow._bench.report import FORMAT_VERSION, Row
from mxflow._errors import InvalidError


def label_of(row: Row, with_threads: bool = False) -> str:
    batch = f"batch {row['batch']}" if row.get("batch") else ""
    threads = f"threads {row['threads']}" if with_threads else ""
    return " ".join(filter(None, (row["name"], row["shape"], batch, threads, row["precision"], row["engine"])))


def _key(row: Row) -> tuple[Any, ...]:
    return row["name"], row["shape"], row.get("batch") or 1, row["precision"], row["engine"]


class Baseline:
    def __init__(self, path: Path) -> None:
        file = self.file = path / "results.json" if path.is_dir() else path
        try:
            results = json.loads(file.read_bytes())
            if results["format"] > FORMAT_VERSION:
                raise InvalidError(f"the baseline {str(file)!r} is from a later mxflow")
            self._machine = results["machine"]
            self._rows: dict[tuple[Any, ...], dict[int, Row]] = defaultdict(dict)  # And then by their threads.
            for row in results["rows"]:
                median = row["latency_ms"] and float(row["latency_ms"]["median"])
                accuracy = row.get("accuracy")
                score = accuracy and (accuracy["pictures"], float(main_figure(accuracy)[1]))
                self._rows[_key(row)][row["threads"]] = row | {"median": median, "score": score}
        except InvalidError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InvalidError(f"the baseline {str(file)!r} is not the results.json of a suite") from None

    def judge(self, rows: Sequence[Row], threshold: float, accuracy_threshold: float) -> list[str]:
        """Marks the rows, and returns the findings. If any round was as fast as before, it is taken for noise."""
        findings = []
        counts = Counter(map(_key, rows))
        shared = []
        incomparable: dict[str, None] = {}
        for row in rows:
            earlier = self._partner(row, counts[_key(row)])
            before = earlier.get("median")
            shared += [(earlier, row)] if before or earlier.get("score") else []
            change = row["latency_ms"]["median"] / before - 1 if before and row["latency_ms"] else None
            is_slower = change is not None and change > threshold and min(row["round_medians_ms"]) > before
            faults = [f"takes {change:.0%} longer"] if is_slower else []
            faults += ["ran before"] if before and row["failure"] and not earlier.get("failure") else []
            if earlier.get("score") and row.get("accuracy"):
                (pictures, then), (name, now) = earlier["score"], main_figure(row["accuracy"])
                if pictures != row["accuracy"]["pictures"]:
                    incomparable[row["name"]] = None
                elif round(then - now, 9) > accuracy_threshold:
                    faults.append(f"has a {name} of {now:.2%}, and had {then:.2%}")
            row |= {"baseline_ms": before, "change": change, "is_regression": bool(faults)}
            findings += [f"Regression: {label_of(row, counts[_key(row)] > 1)} {fault}." for fault in faults]
        if not shared:
            for row in rows:
                row["failure"] = row["failure"] or "the baseline has none of this suite's rows"
        elif not findings:
            findings.append(f"No regression in the {len(shared)} rows that the baseline has too.")
        matched = {id(earlier) for earlier, _ in shared}
        gone = [
            label_of(row, len(alike) > 1)
            for alike in self._rows.values()
            for row in alike.values()
            if row["median"] and id(row) not in matched
        ]
        if gone:
            findings.append(f"Only the baseline has {', '.join(gone)}.")
        if incomparable:
            findings.append(
                f"The baseline scored other pictures, so accuracy is not compared: {', '.join(incomparable)}."
            )
        if any(earlier["threads"] != row["threads"] for earlier, row in shared):
            findings.append("The baseline used another number of threads.")
        if self._machine != machine.describe():
            findings.append("The baseline is from another machine or system.")
        return findings

    def _partner(self, row: Row, count: int) -> Row:
        """`count` rows differ from `row` only in their threads. Where both runs have one number, any will do."""
        alike = self._rows.get(_key(row), {})
        return next(iter(alike.values())) if len(alike) == count == 1 else alike.get(row["threads"], {})
