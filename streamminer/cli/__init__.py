"""The ``streamminer`` command. Each command imports what it needs only when it runs."""

import click

from streamminer.cli import demo, files, inspection, resetting, roles, studies


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Keep the order in which a newcomer meets them."""
        return list(self.commands)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Settings come from flags, STREAMMINER_* variables or streamminer.toml, in that order.",
)
@click.version_option(package_name="streamminer")
def main() -> None:
    """Exact association rules from receipts: in a file, or live from Kafka.

    \b
    Start with one of:
      streamminer demo
      streamminer mine sales.csv
    """


for command in (
    demo.demo,
    files.mine,
    files.replay,
    studies.evaluate,
    files.feed,
    studies.simulate,
    roles.run,
    roles.ingest,
    roles.miner,
    roles.api,
    inspection.rules,
    inspection.recommend,
    studies.drift,
    inspection.status,
    inspection.doctor,
    resetting.reset,
):
    main.add_command(command)
