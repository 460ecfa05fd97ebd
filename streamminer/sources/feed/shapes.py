"""Which parts of a message are read, so that the parser builds those alone, as structs."""

from collections import defaultdict
from typing import Any

import msgspec

LISTS = (tuple, list)
"""The parser gives a tuple where a shape reads elements, and a list elsewhere."""


class Object(msgspec.Struct, gc=False):
    """An object of a message, holding only the keys that some expression reads."""

    def __getitem__(self, key: str) -> Any:
        return getattr(self, attribute_of(key))

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, attribute_of(key), value)


class Shape:
    """What is read of one place in a message."""

    def __init__(self, element: "Shape | None" = None) -> None:
        self.keys: defaultdict[str, Shape] = defaultdict(Shape)
        self._element = element

    def read(self, *keys: str) -> None:
        """Note that these keys are read."""
        for key in keys:
            self.keys.setdefault(key, Shape())

    def element(self) -> "Shape":
        """Note that the place is read as a list, and give the shape of its elements."""
        self._element = self._element or Shape()
        return self._element

    def as_type(self) -> Any:
        """Give a type for msgspec. It admits any value, which may be in a message to skip."""
        if not self.keys and not self._element:
            return Any
        fields = [(attribute_of(key), shape.as_type(), None) for key, shape in self.keys.items()]
        names = {attribute_of(key): key for key in self.keys}
        struct: Any = msgspec.defstruct("Object", fields, bases=(Object,), rename=names)
        element = self._element.as_type() if self._element else Any
        return struct | tuple[element, ...] | str | int | float | bool | None  # type: ignore[valid-type]


def attribute_of(key: str) -> str:
    """Name the attribute of an ``Object`` that holds a key, which may be any text."""
    return f"key_{key.encode().hex()}"
