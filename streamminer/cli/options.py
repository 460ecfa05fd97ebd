"""What every command has in common: flags made from the settings, logging, and exit codes."""

import dataclasses
import functools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem
from msgspec import inspect as kinds

from streamminer.cli.logs import start_service_log
from streamminer.errors import BudgetError, InputError, StreamminerError
from streamminer.settings import Settings, load
from streamminer.settings.describing import Setting, default_text, sections
from streamminer.settings.filters import MEASURES

log = logging.getLogger(__name__)

_INTERRUPTED = 130
_SERVERS = "kafka", "redis"
_CREDENTIALS = tuple(f"{server}_" for server in _SERVERS)

limit_option = click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    default=5,
    show_default=True,
    help="How many items to suggest.",
)
segment_option = click.option(
    "--segment", default="all", help="A value of segment_by, instead of the whole feed."
)


class _UsageFailure(click.ClickException):
    exit_code = 2


class _Flag(click.Option):
    """A setting's flag. The settings model checks its value, as it does a variable's."""

    def __init__(self, setting: Setting, section: str, default: object, *, hidden: bool) -> None:
        shown = default_text(default)
        super().__init__(
            [f"{setting.flag}/--no-{setting.flag[2:]}" if setting.switch else setting.flag],
            default=None,
            metavar=setting.metavar,
            multiple=setting.repeatable,
            help=setting.description + (shown and f" [default: {shown}]"),
            hidden=hidden,
        )
        self.setting = setting
        self.section = "Servers" if setting.name.startswith((*_SERVERS, "client")) else section

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if self.setting.name.endswith(("catalog", "_file")):
            return [CompletionItem(incomplete, type="file")]
        kind = self.setting.kind
        choices = kind.values if isinstance(kind, kinds.LiteralType) else ()
        choices = MEASURES if self.metavar == "MEASURE" else choices
        return click.Choice(choices).shell_complete(ctx, self, incomplete)


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed: dict[str, list[tuple[str, str]]] = {"Options": []}
        credentials = []
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                if str(option.name).startswith(_CREDENTIALS):
                    credentials.append(str(option.name))
                else:
                    section = option.section if isinstance(option, _Flag) else "Options"
                    listed.setdefault(section, []).append(row)
        if credentials:
            listed["Servers"].append(("TLS and passwords", f"Set {', '.join(credentials)}."))
        for section, rows in listed.items():
            with formatter.section(section):
                formatter.write_dl(rows, col_max=24)


def command(
    *groups: Any,
    without: tuple[str, ...] = (),
    defaults: Mapping[str, Any] | None = None,
    service: bool = False,
    standalone: bool = False,
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command that uses some groups of settings, and single settings by name.

    It accepts every setting, so that one set of flags serves all of a pipeline's commands, and its
    help lists those that it uses. A ``standalone`` one says when it is given any other. The
    function takes the merged ``Settings`` first, and then its own options.
    """
    used, own = {name for group in groups for name in _names(group)} - {*without}, defaults or {}
    servers = tuple(f"{server}_" for server in _SERVERS if server in used)
    used |= {name for name in _names(Settings) if name.startswith(servers)}

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def invoke(config: Path | None, **options: Any) -> None:
            flags = {name: options.pop(name) for name in _names(Settings)}
            flags = {name: value for name, value in flags.items() if value not in (None, ())}
            with _exit_codes():
                settings = Settings(**load(flags, os.environ, config, own))
                read = options.get("file"), *options.get("sides", ()), settings.catalog
                _refuse_to_replace(read, options.get("output"))
            if service:
                start_service_log(settings, str(made.name))
            else:
                logging.basicConfig(format="%(message)s")
                logging.getLogger("streamminer").setLevel(logging.INFO)
            for name in sorted(flags.keys() - used) if standalone else ():
                log.warning("--%s has no effect on %s.", name.replace("_", "-"), made.name)
            as_json = service and settings.log_format == "json"
            with _failure_logged() if as_json else nullcontext(), _exit_codes():
                function(settings, **options)

        made = click.command(cls=_Command)(invoke)
        for param in made.params:
            if param.name in ("file", "sides"):  # For completion: their readers check them.
                param.type = click.Path(readable=False)
        made.params += [_config_option(), *_flags(used, own)]
        return made

    return decorate


def output_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--format`` and ``--output``."""
    formats = click.Choice(["table", "csv", "jsonl"])
    path = click.Path(dir_okay=False, path_type=Path)
    to_file = "Write a file instead: .csv, .tsv, .jsonl, .json, .parquet or .xlsx."
    as_form = "table, csv or jsonl. [default: table]"
    function = click.option("-o", "--output", type=path, help=to_file)(function)
    return click.option("--format", "form", type=formats, metavar="FORMAT", help=as_form)(function)


def pace_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--rate`` and ``--speed``."""
    pace = functools.partial(click.option, type=click.FloatRange(0, min_open=True), metavar="N")
    function = pace("--speed", help="Send this many times faster than the baskets' times.")(
        function
    )
    return pace("--rate", help="Send this many baskets a second.")(function)


@contextmanager
def _exit_codes() -> Iterator[None]:
    try:
        yield
    except (InputError, BudgetError) as error:
        raise _UsageFailure(str(error)) from None
    except MemoryError:
        advice = "raise the support, or lower max_length, max_itemsets or max_rules"
        raise _UsageFailure(f"there is not enough memory: {advice}") from None
    except BrokenPipeError:
        # The reader has all that it wants, as `head` does. Python flushes once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (StreamminerError, OSError) as error:
        raise click.ClickException(str(error)) from None
    except KeyboardInterrupt:
        raise click.exceptions.Exit(_INTERRUPTED) from None


@contextmanager
def _failure_logged() -> Iterator[None]:
    try:
        yield
    except click.ClickException as failure:
        log.critical("%s", failure.message)
        raise click.exceptions.Exit(failure.exit_code) from None


def _refuse_to_replace(inputs: Iterable[str | None], output: Path | None) -> None:
    for path in filter(None, inputs):
        source = Path("/dev/stdin" if path == "-" else path)
        if output and output.is_file() and source.exists() and output.samefile(source):
            raise InputError(f"{output} is an input, and -o would replace it; name another file")


def _names(group: Any) -> list[str]:
    return [group] if isinstance(group, str) else [each.name for each in dataclasses.fields(group)]


def _flags(used: set[str], defaults: Mapping[str, Any]) -> Iterator[_Flag]:
    for section, settings in sections().items():
        for each in settings:
            default = defaults.get(each.name, getattr(Settings, each.name))
            yield _Flag(each, section, default, hidden=each.name not in used)


def _config_option() -> click.Option:
    return click.Option(
        ["--config"],
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar="STREAMMINER_CONFIG",
        help="A file of settings. [default: streamminer.toml, if there is one]",
    )
