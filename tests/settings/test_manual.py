"""Keeps docs/settings.md equal to the model. To write it: python -m tests.settings.test_manual"""

from pathlib import Path

from streamminer.settings import Settings
from streamminer.settings.describing import default_text, sections

MANUAL = Path(__file__).parents[2] / "docs" / "settings.md"

OPENING = """\
<!-- Written by `python -m tests.settings.test_manual`, from the settings model. -->
# Settings

Each setting has one name, spelled four ways. Flags win over variables, and variables over the file.

| Where | One value | Several, for a repeatable setting |
| --- | --- | --- |
| flag | `--min-support 1%` | `--ignore bag --ignore postage` |
| variable | `STREAMMINER_MIN_SUPPORT=1%` | `STREAMMINER_IGNORE='["bag", "postage"]'` |
| `streamminer.toml` | `min_support = "1%"` | `ignore = ["bag", "postage"]` |
| Python | `min_support=0.01` | `ignore=["bag", "postage"]` |

Commands read `streamminer.toml` from the current folder, or the file that `--config` or
`STREAMMINER_CONFIG` names. Python calls take keywords only. An unknown name is an error that
suggests the nearest one. Where there is no default, `auto` or `none` unsets a setting again,
unless it is a password or a token: those take any text.

A length of time is a number and a unit: `500ms`, `30s`, `90m`, `12h`, `7d` or `4w`. A share is
taken exactly as written: `0.28`, `28%` and `7/25` are equal.
"""


def manual():
    lines = [OPENING]
    for section, settings in sections().items():
        lines += [f"## {section}\n", "| Setting | Default | Meaning |", "| --- | --- | --- |"]
        for each in settings:
            default = default_text(getattr(Settings, each.name))
            meaning = each.description.replace("*", r"\*")
            meaning += f" Takes {each.expected}." if "|" in each.metavar else ""
            lines.append(f"| `{each.name}` | {default and f'`{default}`'} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def test_the_manual_is_current():
    assert MANUAL.read_text("utf-8") == manual(), "run: python -m tests.settings.test_manual"


if __name__ == "__main__":
    MANUAL.write_text(manual(), "utf-8")
