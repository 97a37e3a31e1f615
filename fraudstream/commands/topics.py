"""`topics`: what a Kafka administrator has to create and allow."""

import click

from fraudstream.context import Context
from fraudstream.options import command


@command()
@click.option(
    "--source", "sources", multiple=True, metavar="TOPIC", help="A topic that ingest is to read."
)
def topics(context: Context, sources: tuple[str, ...]) -> None:
    """List every topic, group and transactional id, and the ACLs that they need.

    It needs no broker and changes nothing.
    """
    from fraudstream.terminal import print_json, print_table
    from streams.access import resources
    from streams.provisioning import partitions_for

    partitions = partitions_for(context.store.schema(), context.partitions_setting)
    listed = resources(context.names, partitions, sources)
    if context.json:
        for resource in listed:
            print_json(resource)
        return
    print_table(
        ("Type", "Name", "Allow", "For reset", "Partitions", "Settings"),
        (
            (
                each.type.replace("_", " "),
                each.name + "*" * (each.pattern == "prefixed"),
                ", ".join(each.operations),
                ", ".join(each.for_reset),
                each.partitions or "",
                " ".join(f"{key}={value}" for key, value in each.config.items()),
            )
            for each in listed
        ),
    )
    print("\nA * marks a prefixed ACL. To have the topics created for you, allow Create on them.")
