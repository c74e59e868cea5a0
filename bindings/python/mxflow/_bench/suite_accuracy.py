"""The accuracy of a suite's model at one shape, and its place in the rows."""

from contextlib import closing
from typing import Any

from mxflow._bench import machine
from mxflow._bench.accuracy import outcome
from mxflow._bench.accuracy.evaluation import evaluate
from mxflow._bench.accuracy.programs import Programs
from mxflow._bench.faults import FaultsError
from mxflow._bench.names import is_peer
from mxflow._bench.report import Row
from mxflow._bench.subject import Subject, preprocessing_in, probe
from mxflow._bench.suite_file import Item
from mxflow._bench.suite_shapes import input_shapes
from mxflow._calibration import Calibration
from mxflow._console import Progress, describe_error


def measure_accuracy(item: Item, shape: tuple[int, ...] | None, bar: Progress) -> dict[str, Any]:
    """As JSON can keep it. A peer gives no answers, since a task's stages are part of mxflow's program."""
    assert item.accuracy
    lineup = list(dict.fromkeys([("fp32", "cpu"), *(pair for pair in item.lineup if not is_peer(pair[1]))]))
    samples = item.calibration or item.pictures if item.needs_samples else None
    calibration = Calibration(samples, max_error=item.max_error) if samples else None
    threads = max(threads or machine.cores() for threads in item.threads)
    try:
        model = probe(item.model)
        has_batch = bool(model.inputs) and len(model.inputs[0].shape) == 4
        shapes = input_shapes(model, shape, 1 if has_batch else None)
        with closing(Subject(item.model, shapes, threads)) as subject:
            programs = Programs(item.model, subject, item.accuracy, preprocessing_in(item), calibration)
            evaluation = evaluate(programs, lineup, item.accuracy, threads, bar)
        facts, findings = outcome.describe(evaluation, item.accuracy, samples)
        judgements = outcome.judged(evaluation, item.accuracy)
    except Exception as error:  # Whatever one model does, the others go on.
        findings = error.faults if isinstance(error, FaultsError) else [describe_error(error)]
        facts = {"path": str(item.accuracy.test_set), "faults": findings}
        judgements = [{"failure": "its test set cannot be scored", "accuracy": None}] * len(lineup)
    rows = {" ".join(pair): judgement for pair, judgement in zip(lineup, judgements, strict=True)}
    return {"rows": rows, "test_set": facts, "findings": findings}


def add_accuracy(rows: list[Row], measured: dict[str, Any]) -> list[Row]:
    """A row whose outputs are past the tolerance still gets its accuracy."""
    judgements = (measured["rows"].get(f"{row['precision']} {row['engine']}", {}) for row in rows)
    return [
        row | {"accuracy": judgement.get("accuracy"), "failure": row["failure"] or judgement.get("failure")}
        for row, judgement in zip(rows, judgements, strict=True)
    ]
