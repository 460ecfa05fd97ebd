"""Settings from Python keywords, flags, variables and a file."""

import dataclasses
import numbers
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from streamminer.errors import InputError
from streamminer.settings.describing import describe
from streamminer.settings.hints import did_you_mean
from streamminer.settings.model import Settings
from streamminer.settings.values import Secret, parse_value

Group = TypeVar("Group")

DEFAULT_FILE = Path("streamminer.toml")
PREFIX = "STREAMMINER_"

# These share the prefix, and are not settings.
_OTHER_VARIABLES = {"STREAMMINER_CONFIG", "STREAMMINER_DATASETS"}
_THRESHOLDS = {"min_support", "min_count"}


def parse(group: type[Group], values: Mapping[str, Any], where: str = "") -> Group:
    """Check and convert values for one group of settings.

    >>> print(parse(Settings, {"window": "90m"}).window)
    90m
    >>> parse(Settings, {"windw": "90m"})
    Traceback (most recent call last):
    streamminer.errors.InputError: there is no setting windw; did you mean window?
    """
    return group(**_convert_all(group, values, lambda name: f"{where}{name}"))


def load(
    flags: Mapping[str, Any],
    variables: Mapping[str, str],
    file: Path | None,
    defaults: Mapping[str, Any],
) -> dict[str, Any]:
    """Check and merge what the user set: flags win over variables, variables over the file."""
    from_variables = {
        name.removeprefix(PREFIX).lower(): value
        for name, value in variables.items()
        if name.startswith(PREFIX) and name not in _OTHER_VARIABLES and value
    }
    file = file or (DEFAULT_FILE if DEFAULT_FILE.is_file() else None)
    merged: dict[str, Any] = {}
    layers: list[tuple[Mapping[str, Any], Callable[[str], str]]] = [
        (defaults, str),
        (_read_toml(file) if file else {}, lambda name: f"{name} in {file}"),
        (from_variables, lambda name: f"{PREFIX}{name.upper()}"),
        (flags, lambda name: f"--{name.replace('_', '-')}"),
    ]
    for values, spell in layers:
        if _THRESHOLDS & values.keys():  # They are one setting, spelled two ways.
            merged = {name: merged[name] for name in merged.keys() - _THRESHOLDS}
        merged |= _convert_all(Settings, values, spell)
    return merged


def _convert_all(
    group: Any, values: Mapping[str, Any], spell: Callable[[str], str]
) -> dict[str, Any]:
    """Convert one source's values. ``spell`` names a setting as the user wrote it there."""
    fields = {field.name: field for field in dataclasses.fields(group)}
    converted = {}
    for name, value in values.items():
        if name not in fields:
            source = "" if spell(name) == name else f"{spell(name)}: "
            fault, hint = f"{source}there is no setting {name}", did_you_mean(name, fields, 0.55)
            raise InputError(f"{fault}; {hint}" if hint else fault)
        try:
            converted[name] = _convert(fields[name], value)
        except ValueError as error:
            expected = describe(fields[name]).expected
            cause = f"expected {expected}" if expected else str(error).partition(" - at `")[0]
            raise InputError(f"{spell(name)}: {cause}") from None
    return converted


def _convert(field: dataclasses.Field[Any], value: Any) -> Any:
    if describe(field).secret and value is not None:  # Any word may be a password.
        return Secret.parse(value)
    if field.default is None and isinstance(value, str) and value in ("auto", "none"):
        return None
    if describe(field).repeatable:
        value = _texts(value)
    if isinstance(value, Path):
        value = str(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, int):
        value = int(value)
    return msgspec.convert(value, field.type, strict=False, dec_hook=parse_value)


def _texts(value: Any) -> Any:
    """Take one value or several, and item codes written as numbers. A variable's list is JSON."""
    if isinstance(value, str) and value.startswith('["'):
        value = msgspec.json.decode(value)
    several = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return [str(each) if type(each) is int else each for each in several]


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f'{file} cannot be read as TOML: {error}; write UTF-8 lines such as window = "7d"'
        ) from None
