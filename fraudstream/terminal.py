"""What commands print: results on stdout, progress on stderr."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def plain(value: object) -> str:
    """Text that a terminal shows and does not obey."""
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else ascii(text)[1:-1]


def table_text(rows: Iterable[Sequence[object]]) -> str:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(table_text([header, *rows]))


class LiveTable:
    """Rows printed as they come. Columns only widen, and the last is cut to the terminal."""

    def __init__(self) -> None:
        self._widths: dict[str, int] = {}

    def line(self, row: dict[str, str]) -> str:
        """With the header above it, the first time and whenever the columns have moved."""
        cells = {name: plain(cell) for name, cell in row.items()}
        before = self._widths
        self._widths = {
            name: max(len(name), len(cells[name]), before.get(name, 0)) for name in list(cells)[:-1]
        }
        widths = [*self._widths.values(), 0]
        room = max(shutil.get_terminal_size().columns, sum(widths) + 2 * len(widths) + 30)
        lines = [list(cells)] * (before != self._widths) + [list(cells.values())]
        texts = ("  ".join(map(str.ljust, line, widths)) for line in lines)
        return "\n".join(text if len(text) <= room else text[: room - 1] + "…" for text in texts)


def alert_cells(alert: dict[str, Any]) -> dict[str, str]:
    cells = {"TIME": plain(alert["time"]), "ID": alert["id"], "SCORE": f"{alert['score']:.3f}"}
    cells["AMOUNT"] = "" if alert["amount"] is None else f"{alert['amount']:>9,.2f}"
    return cells | {"CARD": alert["card"] or "", "MODEL": alert["model"], "WHY": _why(alert)}


def _why(alert: dict[str, Any]) -> str:
    rule = [f"rule {alert['rule']}"] if "rule" in alert else []
    reasons = [] if alert["channel"] == "rule" else alert["reasons"][:3]
    return "; ".join([*rule, *(r.get("text") or r["feature"] for r in reasons)])


def alert_line(alert: dict[str, Any]) -> str:
    amount = "" if alert["amount"] is None else f"  amount {alert['amount']:>9,.2f}"
    card = f"  card {alert['card']}" if alert["card"] else ""
    return plain(
        f"{plain(alert['time'])}  score {alert['score']:.3f}{amount}{card}  {alert['model']}  "
        f"id {alert['id']}  because {_why(alert)}"
    )


def drift_line(event: dict[str, Any]) -> str:
    signals = [
        f"{s['name']} ({s['statistic']}) {_short(s['from'])} -> {_short(s['to'])}"
        for s in event["signals"]
    ]
    more = f" and {len(signals) - 3} more" if len(signals) > 3 else ""
    return plain(
        f"{plain(event['time'])}  {event['kind']} drift since {plain(event['since'])}: "
        f"{', '.join(signals[:3])}{more}; {event['action']}"
    )


def model_line(event: dict[str, Any]) -> str:
    subject = event["model"] or "Retraining"
    return plain(f"{subject} {event['event'].replace('_', ' ')}: {event['reason'].rstrip('.')}.")


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def activity(title: str) -> Iterator[Callable[[str], None]]:
    """A spinner that names the step under way."""
    from rich.console import Console

    with Console(stderr=True).status(title, refresh_per_second=4) as status:
        yield lambda step: status.update(f"{title}: {step}")


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
