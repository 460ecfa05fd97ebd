import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from streamminer.cli import main
from tests.cli.commands import saved

MANUAL = Path(__file__).parents[2] / "docs" / "commands.md"
ASK = {
    "bash": "COMP_WORDS=(streamminer doctor --preset sh) COMP_CWORD=3; "
    '_streamminer_completion streamminer; echo "${COMPREPLY[@]}"',
    # Outside its line editor, zsh has nowhere to put matches, so they are printed.
    "zsh": "compadd() { echo $completions }; words=(streamminer doctor --preset sh) CURRENT=4; "
    "$_comps[streamminer]",
    "fish": "complete -C 'streamminer doctor --preset sh'",
}


def offered(line):
    *words, last = shlex.split(line)
    items = ShellComplete(main, {}, "streamminer", "").get_completions(words, last)
    return ["FILES" if each.type == "file" else each.value for each in items]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["replay", "recommend", "reset"]),
        ("mine --min-s", ["--min-support"]),
        ("status --redis-", ["--redis-password"]),
        ("status --win", []),
        ("run --preset s", ["shopify", "square"]),
        ("rules --format j", ["jsonl"]),
        ("rules --sort-by lev", ["leverage"]),
        ("run --window ''", []),
        ("mine ''", ["FILES"]),
        ("drift a.csv ''", ["FILES"]),
        ("drift --in ''", ["FILES"]),
        ("rules -o ''", ["FILES"]),
        ("api --catalog ''", ["FILES"]),
        ("run --kafka-ca-file ''", ["FILES"]),
    ],
)
def test_commands_flags_choices_and_files_are_offered(line, expected):
    assert offered(line) == expected


@pytest.mark.parametrize("shell", ASK)
def test_the_manuals_line_sets_a_shell_up(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    line = re.search(rf"^.*_COMPLETE={shell}_source.*$", MANUAL.read_text(), re.MULTILINE)[0]
    start = "autoload compinit; compinit -uD\n" if shell == "zsh" else ""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [shell, saved("script", f"{start}{line}\n{ASK[shell]}\n")]
    output = subprocess.check_output(command, env={"PATH": path, "HOME": Path.cwd()}, text=True)
    assert output.split() == ["shopify"]
