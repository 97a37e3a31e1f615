"""The figures of `status`, and their form on a terminal."""

import time
from pathlib import Path
from typing import Any

from fraudstream.flow import Flow, latency_summary
from fraudstream.ledger_queries import LedgerQueries
from fraudstream.overview import overview
from fraudstream.roster import SERVICES
from fraudstream.terminal import plain, table_text
from streams.kafka import Kafka


def status_figures(home: Path, kafka: Kafka, flow: Flow, measure_s: float) -> dict[str, Any]:
    prefix = kafka.names.prefix
    first, deadline, samples = flow.read(), time.monotonic() + measure_s, []
    while (left_s := deadline - time.monotonic()) > 0:
        if sample := flow.sample_latency_ms(left_s):
            samples.append(sample)
    last, found = flow.read(), overview(home, prefix)
    decided, labelled = LedgerQueries(home, prefix).coverage()
    schema, clock_s = found.schema, found.clock_s
    return {
        "kafka": kafka.address,
        "model": found.active and found.active.model,
        "pinned": bool(found.active and found.active.pinned),
        "lag": last.lag,
        "throughput": last.rate_since(first),
        "latency": latency_summary(samples),
        "time": schema.format_time(clock_s) if schema and clock_s is not None else None,
        "transactions": decided,
        "labelled": labelled,
        "label_coverage": labelled / decided if decided else None,
        "rules": found.rules,
        "services": found.services,
        "problems": found.problems,
    }


def status_text(figures: dict[str, Any]) -> str:
    latency, coverage = figures["latency"], figures["label_coverage"]
    model = figures["model"] or "none: run `fraudstream train FILE`"
    facts = {
        "Kafka": figures["kafka"],
        "Model": model + ", pinned" * figures["pinned"],
        "Throughput": f"{figures['throughput']:,.0f} transactions a second",
        "Lag": f"{figures['lag']:,} waiting",
        "Latency": "no sample just now"
        if latency is None
        else "{median_ms:,.0f} ms median, {slowest_ms:,.0f} ms slowest of {samples} samples".format(
            **latency
        ),
        "Stream time": "none yet" if figures["time"] is None else figures["time"],
        "Label coverage": "the ledger has no transaction yet"
        if coverage is None
        else f"{coverage:.1%}: {figures['labelled']:,} of {figures['transactions']:,} transactions",
        "Rules": "the last sound ones" if figures["rules"] is None else figures["rules"],
    }
    services: list[tuple[object, ...]] = [
        (m.service, m.state, m.host, m.pid, m.metrics, m.url or "") for m in figures["services"]
    ]
    missing = [name for name in SERVICES if name not in {row[0] for row in services}]
    services += [(name, "not running", "", "", "", "") for name in missing]
    header = ("SERVICE", "STATE", "HOST", "PID", "METRICS", "PAGE")
    problems = (f"Problem: {plain(problem)}" for problem in figures["problems"])
    return "\n\n".join([table_text(facts.items()), table_text([header, *services]), *problems])
