"""What the demo shows."""

import sys
import time
from typing import Any

import click

from fraudstream.terminal import alert_line, drift_line, model_line, plain, print_json, print_table
from replay.scoreboard import Scoreboard

ALERT_EVERY_S = 1.0
_STYLES = {
    "alerts": ("ALERT", "yellow", alert_line),
    "drift": ("DRIFT", "red", drift_line),
    "models": ("MODEL", "green", model_line),
    "injected": ("INVENTED", "magenta", lambda event: plain(event["description"])),
    "dead-letters": ("REFUSED", "red", lambda letter: plain(letter["reason"])),
}


class Screen:
    def __init__(self, as_json: bool, source: str) -> None:
        self._as_json, self._source = as_json, source
        self._shown_at, self._unshown = 0.0, 0

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def event(self, topic: str, message: dict[str, Any]) -> None:
        if self._as_json:
            return print_json({"topic": topic, **message})
        tag, colour, line = _STYLES[topic]
        text = line(message)
        if topic == "alerts":
            if time.monotonic() < self._shown_at + ALERT_EVERY_S:
                self._unshown += 1
                return None
            text += f"  (+{self._unshown} more)" if self._unshown else ""
            self._shown_at, self._unshown = time.monotonic(), 0
        return click.echo(f"{click.style(tag.ljust(8), fg=colour, bold=topic != 'alerts')} {text}")

    def summary(self, sent: int, phases: dict[str, Scoreboard]) -> None:
        decided = sum(map(len, phases.values()))
        figures: dict[str, Any] = {
            name: board.summary() for name, board in phases.items() if len(board)
        }
        if self._as_json:
            totals = {"data": self._source, "sent": sent, "decisions": decided}
            return print_json({"topic": "summary", **totals, "phases": figures})
        print(
            f"\nSummary from the topics, on {self._source}: "
            f"{decided:,} decisions for {sent:,} transactions."
        )
        header = (
            "",
            "MODEL",
            "FRAUDS",
            "PRECISION",
            "RECALL",
            "PR-AUC",
            "MONEY CAUGHT",
            "LATENCY p50/p99",
        )
        print_table(header, [(name, *_cells(row)) for name, row in figures.items()])
        if not len([*phases.values()][-1]):
            print("No challenger beat the first model before the replay ended.")
        return print(
            "The new pattern is invented: the file's frauds, with their telling features mirrored."
        )


def _cells(row: dict[str, Any]) -> tuple[object, ...]:
    total = row["money_caught"] + row["money_missed"]
    return (
        ",".join(row["models"]),
        row["frauds"],
        f"{row['precision']:.2f}" if row["alerts"] else "-",
        f"{row['recall']:.2f}",
        f"{row['pr_auc']:.3f}",
        f"{row['money_caught']:,.0f} of {total:,.0f}",
        f"{row['latency_p50_ms']:.0f}/{row['latency_p99_ms']:.0f} ms",
    )
