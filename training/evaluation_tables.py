"""An evaluation's lines as tables and sentences, for the terminal and the report alike."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from models.durations import format_duration

Line = dict[str, Any]
Cells = tuple[list[str], list[list[str]]]

FIGURES = {
    "pr_auc": ("PR-AUC", ".3f"),
    "roc_auc": ("ROC-AUC", ".3f"),
    "precision": ("Precision", ".3f"),
    "recall": ("Recall", ".3f"),
    "f1": ("F1", ".3f"),
    "mcc": ("MCC", ".3f"),
    "balanced_accuracy": ("Balanced accuracy", ".3f"),
    "kappa": ("Kappa", ".3f"),
    "accuracy": ("Accuracy", ".4f"),
    "false_alarms_per_10k": ("False alarms per 10,000", ".1f"),
    "recall_at_1pct": ("Recall at 1% false alarms", ".3f"),
    "money_caught": ("Money caught", ",.0f"),
    "money_caught_share": ("Share of fraud money caught", ".3f"),
}


def by_recipe(lines: Sequence[Line]) -> list[list[Line]]:
    return [list(own) for _, own in groupby(lines, lambda line: line["recipe"])]


def setting_sentences(line: Line) -> str:
    kind = line["split"].partition(":")[0]
    sentences = [
        f"Split {line['split']}" + ("." if kind == "time" else f", seed {line['split_seed']}."),
        f"Fitted on {line['train_rows']:,} transactions with {line['train_frauds']:,} frauds"
        + (" in the mean fold," if kind == "cv" else ","),
        f"and tested on {line['test_rows']:,} with {line['test_frauds']:,}.",
    ]
    if line["label_delay_s"]:
        sentences.append(f"Labels come after {format_duration(line['label_delay_s'])}.")
    if line["duplicates_dropped"]:
        sentences.append(
            f"Copies of test rows left out of training: {line['duplicates_dropped']:,}."
        )
    return " ".join([*sentences, "Brackets hold 95% bootstrap intervals."])


def figure_table(lines: Sequence[Line]) -> Cells:
    """One recipe's figures, each with its interval."""
    has_money = lines[0]["money_caught"] + lines[0]["money_missed"] > 0

    def cell(line: Line, key: str, form: str) -> str:
        low, high = line["intervals"][key]
        return f"{line[key]:{form}} ({low:{form}} to {high:{form}})"

    rows = [
        [title, *(cell(line, key, form) for line in lines)]
        for key, (title, form) in FIGURES.items()
        if has_money or not key.startswith("money")
    ]
    rows.append(["Threshold", *(f"{line['threshold']:.3g}" for line in lines)])
    return [lines[0]["recipe"], *(line["channel"] for line in lines)], rows


def comparison_table(lines: Sequence[Line]) -> Cells:
    """Each recipe against the first one named."""
    first, *others = fused = [line for line in lines if "versus" in line]
    rows = [
        [
            line["recipe"],
            *(f"{line[key]:.3f}" for key in ("pr_auc", "f1")),
            f"{line['fit_s']:.1f} s",
        ]
        for line in fused
    ]
    rows[0] += ["", ""]
    for row, line in zip(rows[1:], others, strict=True):
        gap = line["versus"][first["recipe"]]
        verdict = (
            "better" if gap["low"] > 0 else "worse" if gap["high"] < 0 else "no clear difference"
        )
        row += [f"{gap['difference']:+.3f} ({gap['low']:+.3f} to {gap['high']:+.3f})", verdict]
    return [
        "Recipe",
        "PR-AUC",
        "F1",
        "Fit",
        f"PR-AUC against {first['recipe']}",
        "Verdict",
    ], rows


def anova_sentence(lines: Sequence[Line]) -> str:
    if (found := lines[-1]["anova"]) is None:
        return "ANOVA does not apply: the recipes' PR-AUC shows no scatter over the test rows."
    return (
        f"ANOVA of PR-AUC over {found['blocks']} blocks of the test rows: "
        f"F = {found['f']:.2f}, p = {found['p']:.3f}."
    )
