"""Run suites and print their tables.

A suite is a module of this package, listed in ``SUITES``. Its docstring's first line is its title,
and its ``run(quick)`` yields ``Row``s. Its table goes between its markers in docs/benchmarks.md.
"""

import sys
import time
from importlib import import_module

import click

from benchmarks import page
from benchmarks.answers import DisagreementError
from benchmarks.rows import table

SUITES = [
    "slides",
    "itemsets",
    "rules",
    "scaling",
    "counting",
    "startup",
    "reading",
    "throughput",
    "latency",
    "feeds",
    "memory",
    "recommendations",
    "lookups",
    "drift",
    "stores",
    "takeover",
    "workers",
    "soak",
]


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--quick", is_flag=True, help="Use small sizes, to see that everything works.")
@click.option("--write", is_flag=True, help="Update docs/benchmarks.md and its plot.")
def main(suites, quick, write):
    """Time streamminer beside its peers: the suites named, or all. Fails if answers differ."""
    if quick and write:
        raise click.UsageError("the figures of --quick mean little: leave it out to --write")
    for name in suites or SUITES:
        suite, started = import_module(f"benchmarks.{name}"), time.monotonic()
        print(f"\n## {name}: {suite.__doc__.splitlines()[0]}\n", flush=True)
        rows = []
        try:
            for row in suite.run(quick):
                rows.append(row)
                print(f"{time.monotonic() - started:5.0f} s  {row.work}", file=sys.stderr)
        except DisagreementError as error:
            raise click.ClickException(f"THE ANSWERS DIFFER in {name}: {error}") from None
        print(table(rows), flush=True)
        if write:
            page.write(name, table(rows))


main(prog_name="benchmarks/run")
