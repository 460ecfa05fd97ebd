import re
import shlex
from pathlib import Path

import openpyxl

from streamminer.cli import main
from tests.cli.commands import call

PAGE = (Path(__file__).parents[2] / "docs" / "getting-started.md").read_text("utf-8")


def test_the_pages_commands_lead_to_ten_rules_in_a_spreadsheet(caplog):
    demo, *others = map(shlex.split, re.findall(r"^streamminer (.+)", PAGE, re.MULTILINE))
    main.commands["demo"].make_context(demo[0], demo[1:])  # It plays for minutes: only parse it.
    assert [call(*command).exit_code for command in others] == [0] * 4
    assert re.search(r"```text\n(.*)", PAGE)[1] in caplog.messages
    header, *rules = openpyxl.load_workbook("rules.xlsx").active.values
    assert [name for name in header if f"`{name}`" not in PAGE] == []
    assert len(rules) == 10
    assert any("% of baskets with gin also have tonic, against" in rule[0] for rule in rules)
    assert ("gin", "tonic") in [rule[1:3] for rule in rules]
