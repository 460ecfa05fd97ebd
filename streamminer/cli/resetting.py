"""The command that empties a pipeline."""

import logging
import sys
import time
from contextlib import closing

import click

from streamminer.cli.options import command
from streamminer.errors import InputError
from streamminer.settings import ServerSettings, Settings

log = logging.getLogger(__name__)


@command(ServerSettings)
@click.option("--yes", is_flag=True, help="Do not ask first.")
def reset(settings: Settings, yes: bool) -> None:
    """Remove a stopped pipeline's state and rules, to start anew.

    The input topic, the drift and rejected topics, and your sets of unavailable items stay.

    \b
    Example:
      streamminer reset --name pos
    """
    from streamminer.adapters import connect_broker, connect_store
    from streamminer.pipeline.reset import find_remains, refuse_if_running, remove

    if not (yes or sys.stdin.isatty()):
        raise InputError("reset asks first, and there is no terminal to ask at: pass --yes")
    with closing(connect_broker(settings)) as broker, closing(connect_store(settings)) as store:
        refuse_if_running(store, settings, time.time_ns() // 1_000)
        remains = find_remains(broker, store, settings)
        click.echo(
            f"This removes from pipeline {settings.name}:\n"
            f"  logs of stored baskets, in Redis: {remains.partitions:,}\n"
            f"  segments, with their counts, drift history and model: {len(remains.segments):,}\n"
            f"  live rules on {settings.topic('rules')}: {len(remains.rule_keys):,}\n"
            f"  the statuses on {settings.topic('status')}\n"
            f"Only baskets that {settings.topic('transactions')} still holds can be read again.",
            err=True,
        )
        if not yes:
            click.confirm("Go on?", abort=True, err=True)
            # The answer may have been long in coming.
            refuse_if_running(store, settings, time.time_ns() // 1_000)
            remains = find_remains(broker, store, settings)
        remove(broker, store, settings, remains)
    log.info("Pipeline %s has been reset.", settings.name)
