"""`models`: versions, their evidence and their history."""

import logging

import click

from fraudstream.context import Context
from fraudstream.options import command, program
from models.errors import UserError

log = logging.getLogger(__name__)
_reason = click.option("--reason", default="by hand", help="Why, for the record.")


@program.group("models")
def group() -> None:
    """List, inspect, promote, roll back and pin model versions.

    \b
    fraudstream models list
    fraudstream models promote v3 --reason "beats v2 on March"
    fraudstream models rollback
    """


@command("list", group)
def list_versions(context: Context) -> None:
    """List the home's model versions."""
    from fraudstream.terminal import print_json, print_table
    from fraudstream.version_summary import version_summary
    from models.store import NO_MODEL

    store, rows = context.store, []
    if not store.names():
        log.warning("%s", NO_MODEL)
    for name in store.names():
        try:
            v = version_summary(store.manifest(name), store.active())
        except UserError as error:
            log.warning("%s", error)
            continue
        if context.json:
            print_json(v)
            continue
        gate = v["evidence"] and ("passed the gate" if v["evidence"]["passed"] else "rejected")
        marks = (
            "active" * v["active"],
            "pinned" * v["pinned"],
            gate,
            "injected drift" * v["injected_drift"],
        )
        data = f"{v['data']['rows']:,}", f"{v['data']['frauds']:,}", v["data"]["last"]
        quality = f"{v['metrics']['pr_auc']:.3f}", f"{v['threshold']:.3g}"
        rows.append((name, v["recipe"], *data, *quality, ", ".join(filter(None, marks))))
    if rows:
        header = (
            "MODEL",
            "RECIPE",
            "ROWS",
            "FRAUDS",
            "DATA UNTIL",
            "CV PR-AUC",
            "THRESHOLD",
            "STATE",
        )
        print_table(header, rows)


@command(group=group)
@click.argument("version", required=False)
def show(context: Context, version: str | None) -> None:
    """Show a version's evidence and history. By default, the active one's."""
    import msgspec

    from fraudstream.terminal import model_line, print_json, print_table
    from fraudstream.version_summary import version_summary

    store = context.store
    manifest = store.manifest(version) if version else store.champion()
    summary = version_summary(manifest, store.active())
    history = [
        msgspec.to_builtins(e) for e in store.journal.events()[0] if e.model == manifest.name
    ]
    if context.json:
        return print_json(summary | {"schema": manifest.schema, "history": history})
    rows = list(summary.items())
    while any(isinstance(value, dict) for _, value in rows):
        rows = [
            (f"{key} {inner}".strip(), value)
            for key, table in rows
            for inner, value in (table.items() if isinstance(table, dict) else [("", table)])
        ]
    print_table(("model", manifest.name), [row for row in rows[1:] if row[1] is not None])
    print()
    return print_table(("AT", "BY", "EVENT"), [(e["at"], e["by"], model_line(e)) for e in history])


@command(group=group)
@click.argument("version")
@_reason
def promote(context: Context, version: str, reason: str) -> None:
    """Make VERSION the one that serves."""
    from fraudstream.install import adopt_history
    from fraudstream.version_summary import check_loads
    from models.journal import current_user

    check_loads(context.store, version)
    context.store.promote(version, reason, current_user())
    adopt_history(context.home, version)
    _announce(context)


@command(group=group)
@_reason
def rollback(context: Context, reason: str) -> None:
    """Return to the version that served before the active one."""
    from models.journal import current_user

    context.store.rollback(reason, current_user())
    _announce(context)


@command(group=group)
@click.argument("version", required=False)
@_reason
def pin(context: Context, version: str | None, reason: str) -> None:
    """Serve VERSION, or the active one, and let no challenger replace it."""
    from fraudstream.install import adopt_history
    from fraudstream.version_summary import check_loads
    from models.journal import current_user

    if version:
        check_loads(context.store, version)
    adopt_history(context.home, context.store.pin(version, reason, current_user()))
    _announce(context)


@command(group=group)
@_reason
def unpin(context: Context, reason: str) -> None:
    """Let challengers replace the active version again."""
    from models.journal import current_user

    context.store.unpin(reason, current_user())
    _announce(context)


def _announce(context: Context) -> None:
    import msgspec

    from fraudstream.broker import find
    from fraudstream.terminal import model_line, print_json
    from streams.audit import publish_journal

    event = msgspec.to_builtins(context.store.journal.events()[0][-1])
    print_json(event) if context.json else print(model_line(event))
    try:
        if context.bootstrap_setting or find(context.home):
            publish_journal(context.kafka(), context.store)
    except UserError as error:
        log.warning("The change stands. The trainer will put it on the models topic. %s", error)
