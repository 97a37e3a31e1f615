"""`status`: how the home's services are doing."""

import contextlib
import time
from typing import Any

import click

from fraudstream.context import Context
from fraudstream.options import command

MEASURE_S = 1.0


@command()
@click.option("-w", "--watch", is_flag=True, help="Keep it up to date until Ctrl-C.")
def status(context: Context, watch: bool) -> None:
    """Show lag, throughput, latency, the active model, label coverage and the services.

    \b
    fraudstream status --watch
    fraudstream status --json | jq .lag
    """
    from rich.live import Live
    from rich.text import Text

    from fraudstream.flow import Flow
    from fraudstream.status import status_figures, status_text
    from fraudstream.terminal import print_json

    kafka = context.kafka()

    def measure() -> dict[str, Any]:
        return status_figures(context.home, kafka, flow, MEASURE_S)

    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(Flow(kafka)) as flow:
        if context.json:
            print_json(measure())
            while watch:
                time.sleep(MEASURE_S)
                print_json(measure())
        elif watch:
            with Live(auto_refresh=False) as live:
                while True:
                    live.update(Text(status_text(measure())), refresh=True)
                    time.sleep(MEASURE_S)
        else:
            print(status_text(measure()))
