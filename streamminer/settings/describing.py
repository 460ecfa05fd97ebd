"""What the model says about each setting, for ``--help``, the manual and error messages."""

import dataclasses
import inspect
from functools import cache
from typing import Any, NamedTuple, get_args

from msgspec import inspect as kinds

from streamminer.settings.model import ServerSettings, Settings
from streamminer.settings.values import Secret

_METAVARS = {
    "Duration": "TIME",
    "FeedMapping": "JSON",
    "Ratio": "NUMBER",
    "Start": "POINT",
    "WindowSize": "LENGTH",
}


class Setting(NamedTuple):
    """One field of a group of settings."""

    name: str
    description: str
    kind: kinds.Type
    """Its type, apart from ``None``."""

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def switch(self) -> bool:
        return isinstance(self.kind, kinds.BoolType)

    @property
    def repeatable(self) -> bool:
        return isinstance(self.kind, kinds.VarTupleType)

    @property
    def secret(self) -> bool:
        return self.kind == kinds.CustomType(Secret)

    @property
    def metavar(self) -> str:
        """What stands for the value in ``--help``."""
        match self.kind:
            case kinds.LiteralType(values=values):
                return "|".join(map(str, values))
            case kinds.CustomType(cls=cls) | kinds.VarTupleType(kinds.CustomType(cls=cls)):
                return _METAVARS.get(cls.__name__, cls.__name__.upper())
        return "N" if isinstance(self.kind, kinds.IntType) else "TEXT"

    @property
    def expected(self) -> str | None:
        """What would do as a value, unless the type says so itself when it parses."""
        match self.kind:
            case kinds.LiteralType(values=values):
                return f"one of {', '.join(map(str, values))}"
            case kinds.VarTupleType(item_type=kinds.StrType()):
                return 'text, or a list such as ["one", "two"]'
            case kinds.IntType(ge=int(least), le=int(most)):
                return f"a whole number from {least:,} to {most:,}"
            case kinds.StrType(pattern=str(), max_length=most):
                return f"up to {most} letters, digits, dots, _ and -, the first a letter or digit"
        return {kinds.BoolType: "true or false", kinds.StrType: "text"}.get(type(self.kind))


@cache
def describe(field: dataclasses.Field[Any]) -> Setting:
    """Read a field's annotation."""
    kind = kinds.type_info(field.type)
    kind = kind.type if isinstance(kind, kinds.Metadata) else kind
    if isinstance(kind, kinds.UnionType):
        kind = next(each for each in kind.types if not isinstance(each, kinds.NoneType))
    return Setting(field.name, get_args(field.type)[-1].description, kind)


@cache
def sections() -> dict[str, list[Setting]]:
    """Give every setting, under the first sentence of the group that declares it."""
    owners = {name: group for group in Settings.__mro__ for name in inspect.get_annotations(group)}
    found: dict[str, list[Setting]] = {}
    for field in dataclasses.fields(Settings):
        group = ServerSettings if owners[field.name] is Settings else owners[field.name]
        found.setdefault(str(group.__doc__).partition(".")[0], []).append(describe(field))
    return found


def default_text(value: object) -> str:
    """Write a default as a user would type it. One that sets nothing is empty."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value in (None, ()) else str(value)
