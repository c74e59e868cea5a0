"""An evaluation as a report's columns, figures and findings."""

from pathlib import Path
from typing import Any

from mxflow._bench.accuracy import pictures
from mxflow._bench.accuracy.evaluation import Evaluation
from mxflow._bench.accuracy.settings import Settings
from mxflow._bench.report import Column

# A score threshold above this costs a detector enough mAP to mention.
_LOW_SCORE = 0.02
_POOR_MAP = 0.02


def _share(value: float) -> str:
    return f"{value:.2%}"


TOP1 = Column("Top-1 accuracy", "accuracy.top1", _share)
MAP = Column("mAP", "accuracy.map", _share)
COLUMNS = [
    TOP1,
    Column("Top-5 accuracy", "accuracy.top5", _share),
    MAP,
    Column("mAP50", "accuracy.map50", _share),
    Column("Drop", "accuracy.drop", _share),
]


def main_figure(accuracy: dict[str, Any]) -> tuple[str, float]:
    return ("top-1", accuracy["top1"]) if "top1" in accuracy else ("mAP", accuracy["map"])


def judged(evaluation: Evaluation, settings: Settings) -> list[dict[str, Any]]:
    """For each score, a row's `accuracy` and `failure`. Drops are from the first."""
    first = evaluation.scores[0]
    rows = []
    for score in evaluation.scores:
        failure, accuracy = score.result.failure, None
        if score.figures:
            name, figure = main_figure(score.figures)
            drop = main_figure(first.figures)[1] - figure if first.figures and score is not first else None
            accuracy = {"pictures": len(evaluation.labelled.samples), "drop": drop} | score.figures
            if settings.max_drop is not None and not first.figures:
                failure = f"there is no {name} to hold it against: {first.result.failure}"
            elif settings.max_drop is not None and round(drop or 0, 9) > settings.max_drop:
                failure = f"{name} drops by {drop:.2%}, and {settings.spell('max_drop')} is {settings.max_drop:.2%}"
        rows.append({"failure": failure, "accuracy": accuracy})
    return rows


def describe(evaluation: Evaluation, settings: Settings, calibration: Path | None) -> tuple[dict[str, Any], list[str]]:
    """The test set's facts for the JSON, and the findings. `calibration` is None unless a row was calibrated."""
    labelled, first = evaluation.labelled, evaluation.scores[0]
    count = len(labelled.samples)
    head = f"{str(settings.test_set)!r}: {count} pictures are scored."
    if len(evaluation.scores) > 1 and first.figures:
        name, figure = main_figure(first.figures)
        base = f"{first.precision} {first.result.engine}".strip()
        head += f" Drops are in points, from the {name} of {base}, {figure:.2%}."
    findings = [head, *evaluation.matching.findings, *labelled.findings]
    seen = pictures.count_copies([sample.path for sample in labelled.samples], calibration) if calibration else None
    if seen:
        findings.append(
            f"The calibration's folder has {seen} of the {count} test pictures, which may flatter the rows that use it."
        )
    elif calibration:
        findings.append("No test picture is in the calibration's folder.")
    findings += _doubts(first.figures, evaluation.classes.count, settings) if first.figures else []
    facts = {
        "path": str(settings.test_set),
        "task": settings.task,
        "pictures": count,
        "unreadable": list(map(str, labelled.unreadable)),
        "also_in_calibration": seen,
        "matched_by": evaluation.matching.rule,
        "classes": {labelled.categories[own].name: index for index, own in evaluation.matching.category_of.items()},
    }
    return facts, findings


def _doubts(figures: dict[str, Any], class_count: int | None, settings: Settings) -> list[str]:
    name, figure = main_figure(figures)
    findings = []
    if (least := figures.get("least_score")) and least > _LOW_SCORE and settings.min_score != 0:
        findings.append(
            f"No box scores below {least:.2g}. If a threshold cuts them off, mAP is lower than with the usual 0.001."
        )
    chance = 1 / (class_count or max(len(figures["per_class"]), 2))
    if figure <= (_POOR_MAP if settings.task == "detect" else chance + min(chance, 0.05)):
        findings.append(
            f"The {name} is no better than guessing. Check how the classes are matched, and the pictures' mean, "
            "deviation and order of channels."
        )
    return findings
