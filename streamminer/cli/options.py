"""What every command has in common: flags made from the settings, logging, and exit codes."""

import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import click

from streamminer.errors import BudgetError, InputError, StreamminerError
from streamminer.settings import Settings, load
from streamminer.settings.loading import description, plain_type

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_FIELDS = {field.name: field for field in dataclasses.fields(Settings)}
_PLAIN_LOG = "%(message)s"
_TIMED_LOG = "%(asctime)s %(levelname)s %(message)s"


class _UsageFailure(click.ClickException):
    exit_code = 2


def command(
    *groups: Any, defaults: Mapping[str, Any] | None = None, service: bool = False
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command with a flag for each setting of some groups, or for single settings by name.

    The function takes the merged ``Settings`` first, and then its own options.
    """
    names = dict.fromkeys(name for group in groups for name in _names(group))

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def invoke(config: Path | None, **options: Any) -> None:
            flags = {
                name: value for name in names if (value := options.pop(name)) not in (None, ())
            }
            logging.basicConfig(format=_TIMED_LOG if service else _PLAIN_LOG)
            logging.getLogger("streamminer").setLevel(logging.INFO)
            try:
                function(Settings(**load(flags, os.environ, config, defaults or {})), **options)
            except (InputError, BudgetError) as error:
                raise _UsageFailure(str(error)) from None
            except StreamminerError as error:
                raise click.ClickException(str(error)) from None

        made = click.command(invoke)
        made.params += [_flag(_FIELDS[name], (defaults or {}).get(name)) for name in names]
        made.params.append(_config_option())
        return made

    return decorate


def output_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--format`` and ``--output``."""
    formats = click.Choice(["table", "csv", "jsonl"])
    path = click.Path(dir_okay=False, path_type=Path)
    to_file = "Write a file instead: .csv, .tsv, .jsonl, .json, .parquet or .xlsx."
    function = click.option("-o", "--output", type=path, help=to_file)(function)
    return click.option("--format", "form", type=formats, help="[default: table]")(function)


segment_option: Decorator = click.option(
    "--segment", default="all", help="A value of segment_by, instead of the whole feed."
)


def _names(group: Any) -> list[str]:
    return [group] if isinstance(group, str) else [each.name for each in dataclasses.fields(group)]


def _flag(field: dataclasses.Field[Any], default: object) -> click.Option:
    kind, flag = plain_type(field), field.name.replace("_", "-")
    default = field.default if default is None else default
    text = description(field) + ("" if default in (None, (), False) else f" [default: {default}]")
    if kind is bool:
        return click.Option([f"--{flag}/--no-{flag}", field.name], default=None, help=text)
    choices = [
        each for part in (kind, *get_args(kind)) for each in get_args(part) if isinstance(each, str)
    ]
    return click.Option(
        [f"--{flag}", field.name],
        type=click.Choice(choices) if choices else str,
        metavar=None if choices else "VALUE",
        multiple=get_origin(kind) is tuple,
        help=text,
    )


def _config_option() -> click.Option:
    return click.Option(
        ["--config"],
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar="STREAMMINER_CONFIG",
        help="A file of settings. [default: streamminer.toml, if there is one]",
    )
