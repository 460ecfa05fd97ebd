"""Running the command, in this process or as a user does."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from streamminer.cli import main

COMMAND = [sys.executable, "-m", "streamminer"]

ALL_RULES = "--min-count", "1", "--min-confidence", "0"

SALES = """\
Receipt,Date,Shop,Item,Quantity
1,2024-03-01 10:00,north,tea,1
1,2024-03-01 10:00,north,milk,1
1,2024-03-01 10:00,north,bag,1
2,2024-03-01 09:00,south,tea,2
2,2024-03-01 09:00,south,cake,1
2,2024-03-01 09:00,south,cake,-1
3,2024-03-01 11:00,north,bag,1
4,2024-03-01 12:00,south,Milk,1
4,2024-03-01 12:00,south,cake,1
"""

NINE_BASKETS = """\
Books,CD,DVD
CD,Games
CD,DVD
Books,CD,Games
Books,DVD
CD,DVD
Books,DVD
Books,CD,DVD,Video
Books,CD,DVD
"""


def saved(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def call(*arguments, **options):
    """Run a command in this process. Its notes go to `caplog`."""
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def records(*arguments):
    """Give what a command that succeeds prints as jsonl."""
    result = call(*arguments, "--format", "jsonl")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def counts(rules):
    return {
        (tuple(rule["antecedent"]), tuple(rule["consequent"])): (rule["count"], rule["baskets"])
        for rule in rules
    }


@contextmanager
def started(*arguments):
    """Run a command as a process of its own, which does not outlive the block."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *arguments], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
