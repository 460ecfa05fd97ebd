"""Columns laid out for a person, with users' text as plain text."""

import html
import io
import re
from typing import Any

from streamminer.analysis.columns import SIDES, Columns, cell

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"-?\d|inf$")
# The first pattern that a measure's name holds gives its format.
_FORMATS = {
    "count|length": ",",
    "support": ".2%",
    "confidence": ".1%",
    "p_value|leverage": ".3g",
    "": ",.2f",
}


def rounded(name: str, values: Any) -> list[str]:
    """Write a measure with as many digits as are worth reading."""
    form = next(form for pattern, form in _FORMATS.items() if re.search(pattern, name))
    return [format(value, form) for value in values]


def printable(value: object) -> str:
    """Make text safe to show on a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", str(value))


def as_text(columns: Columns, *, terminal: bool = False, width: int | None = None) -> str:
    """Lay out a table in plain text, or in bold and plain for a terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, values in columns.items():
        numeric = all(_NUMBER.match(str(value)) for value in values)
        table.add_column(
            name, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric
        )
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(cell(value))) for value in row))
    text = io.StringIO()
    Console(file=text, force_terminal=terminal, force_jupyter=False, width=width).print(table)
    return text.getvalue()


def as_html(columns: Columns, caption: str) -> str:
    """Lay out a table for a notebook."""

    def row(tag: str, values: Any) -> str:
        cells = (
            f'<{tag} style="text-align:{"left" if name in SIDES else "right"}">'
            # In an element of its own, a dollar sign pairs with no other to start a formula.
            f"{html.escape(printable(cell(value))).replace('$', '<span>$</span>')}</{tag}>"
            for name, value in zip(columns, values, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", values) for values in zip(*columns.values(), strict=True))
    head = f"<caption>{html.escape(caption)}</caption><thead>{row('th', columns)}</thead>"
    return f"<table>{head}<tbody>{body}</tbody></table>"
