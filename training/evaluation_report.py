"""An evaluation as words, tables and charts."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from scipy.stats import rankdata

from models.arrays import Floats
from models.encoding import Encoder
from models.features import feature_names
from models.reasons import Attributor, Method
from training.evaluation import CHANNELS, SAMPLED_OF_A_CLASS, Result
from training.evaluation_tables import (
    Line,
    anova_sentence,
    by_recipe,
    comparison_table,
    figure_table,
    setting_sentences,
)
from training.metrics import Curve, levels
from training.page import Chart, Section, Table, chart, write_page

TOP_FEATURES = 15
CALIBRATION_EDGES = (1e-4, 1e-3, 0.01, 0.1, 0.3, 0.6, 0.9)


def write_report(path: Path, title: str, results: Sequence[Result], lines: Sequence[Line]) -> None:
    sections = []
    if len(results) > 1:
        fused = {r.recipe: _curve(r, CHANNELS.index("fused")) for r in results}
        blocks: list[str | Table | Chart] = [
            Table(*comparison_table(lines)),
            anova_sentence(lines),
            *_curve_charts(fused),
        ]
        sections.append(Section("The recipes' fused scores compared", blocks))
    for result, own in zip(results, by_recipe(lines), strict=True):
        curves = {channel: _curve(result, number) for number, channel in enumerate(CHANNELS)}
        sections.append(
            Section(
                f"Recipe {result.recipe}",
                [
                    Table(*figure_table(own)),
                    *_curve_charts(curves),
                    chart("Confusion matrix of the alerts", partial(_draw_confusion, own[-1])),
                    chart("Calibration", partial(_draw_calibration, result)),
                    *_feature_charts(result),
                ],
            )
        )
    write_page(path, title, setting_sentences(lines[0]), sections)


def _curve(result: Result, channel: int) -> Curve:
    fraud = result.judged.fraud
    return Curve.of(fraud, levels(fraud, result.judged.score[:, channel]))


def _curve_charts(curves: dict[str, Curve]) -> list[Chart]:
    def precision_recall(axes: Axes) -> None:
        for name, curve in curves.items():
            found = curve.frauds > 0
            recall, precision = curve.recall[found], curve.precision[found]
            label = f"{name} ({curve.pr_auc:.3f})"
            axes.step(np.r_[0, recall], np.r_[precision[0], precision], label=label)
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02))
        axes.legend(loc="lower left")

    def roc(axes: Axes) -> None:
        for name, curve in curves.items():
            label = f"{name} ({curve.roc_auc:.3f})"
            axes.plot(np.r_[0, curve.false_alarm_rate], np.r_[0, curve.recall], label=label)
        axes.set_xscale("symlog", linthresh=10 ** -np.floor(np.log10(curve.genuine.sum() + 10)))
        axes.set(xlabel="False alarm rate", ylabel="Recall", xlim=(0, 1), ylim=(0, 1.02))
        _plain_ticks(axes.xaxis)
        axes.legend(loc="lower right")

    return [chart("Precision and recall", precision_recall), chart("ROC", roc)]


def _plain_ticks(*sides: Axis) -> None:
    for side in sides:
        side.set_major_formatter("{x:g}")
        side.set_minor_formatter("")


def _draw_confusion(line: Line, axes: Axes) -> None:
    counts = np.array([[line["caught"], line["missed"]], [line["false_alarms"], line["passed"]]])
    shares = counts / counts.sum(1, keepdims=True)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15)
    for (row, column), count in np.ndenumerate(counts):
        share = shares[row, column]
        colour = "white" if share > 0.6 else "black"
        text = f"{count:,}\n{share:.2%}"
        axes.text(column + 0.5, row + 0.5, text, color=colour, size=12, ha="center", va="center")
    axes.set_xticks([0.5, 1.5], ["Alert", "No alert"])
    axes.set_yticks([0.5, 1.5], ["Fraud", "Genuine"])
    axes.invert_yaxis()


def _draw_calibration(result: Result, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for channel, score in zip(CHANNELS, result.judged.score.T, strict=True):
        band = np.digitize(score, CALIBRATION_EDGES)
        rows = np.bincount(band)
        said, seen = (
            np.bincount(band, v)[rows > 0] / rows[rows > 0] for v in (score, result.judged.fraud)
        )
        axes.plot(said, seen, "o-", markersize=4, label=channel)
    axes.set_xscale("symlog", linthresh=CALIBRATION_EDGES[0])
    axes.set_yscale("symlog", linthresh=CALIBRATION_EDGES[0])
    axes.set(
        xlabel="Mean score in a band", ylabel="Its share of frauds", xlim=(0, 1.2), ylim=(0, 1.2)
    )
    _plain_ticks(axes.xaxis, axes.yaxis)
    axes.legend(loc="upper left")


def _attribute(result: Result) -> tuple[Method, Floats]:
    """The static channel's, a row at a time, as only a batch's first rows get the best method."""
    spec, width = result.model.spec, result.sample.matrix.shape[1]
    encode = Encoder(spec.encoding)
    medians, spreads = np.array([spec.profile.medians, spec.profile.spreads], np.float32)
    runner, membership = spec.static.load(result.model.files), np.eye(width)[encode.origins(width)]
    attribute, encoded = Attributor(runner, medians, spreads, membership), encode(result.sample)
    found = [next(attribute(encoded[row : row + 1])) for row in range(len(encoded))]
    return found[0][0], np.vstack([shares for _, _, shares in found])


def _feature_charts(result: Result) -> list[Chart | str]:
    method, shares = _attribute(result)
    schema, values = result.model.schema, result.sample.matrix
    names, size = feature_names(schema), np.abs(shares).mean(0)
    top = np.argsort(size, kind="stable")[-TOP_FEATURES:]
    labels = ["".join(filter(str.isprintable, names[column]))[:32] for column in top]
    what = "SHAP value" if method == "shap" else "contribution"

    def ranking(axes: Axes) -> None:
        axes.barh(range(len(top)), size[top], tick_label=labels)
        axes.set(xlabel=f"Mean absolute {what}")

    def summary(axes: Axes) -> None:
        jitter = np.random.default_rng(0).uniform(-0.28, 0.28, len(shares))
        colours = colormaps["coolwarm"].with_extremes(bad="#777777")
        for place, column in enumerate(top):
            rank = rankdata(values[:, column], nan_policy="omit")
            if names[column] in schema.categorical:
                rank[:] = np.nan
            shade = colours(rank / (1 + np.isfinite(rank).sum()))
            axes.scatter(shares[:, column], place + jitter, 9, shade, linewidths=0)
        axes.set_yticks(range(len(top)), labels)
        axes.set(xlabel=f"{what[0].upper()}{what[1:]}; red is a high value, blue a low one")

    height = 1.2 + 0.24 * len(top)
    how = "exact SHAP" if method == "shap" else f"{method}, in place of SHAP"
    return [
        chart("Feature ranking", ranking, height=height),
        chart("SHAP summary" if method == "shap" else "Contributions", summary, height=height),
        f"The static channel on {len(shares)} test rows, up to {SAMPLED_OF_A_CLASS} of each class, "
        f"by {how}. Grey is a missing value or a category.",
    ]
