"""Avro and JSON Schema messages, framed with the id of a schema in a Schema Registry."""

import base64
import importlib.util
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import msgspec

from streamminer.errors import InputError, UnavailableError

HEADER_BYTES = 5
"""A zero byte, and the schema's id."""

_TIMEOUT_S = 5
_NOT_FOUND = {40401, 40402, 40403}  # The registry's own codes: subject, version, schema.

Transcode = Callable[[bytes], bytes]


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class Registry:
    """Fetches each schema once. No error names the URL, which may hold a password."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        # With a bare / in the password, the rest of it would be sent to a host named for the user.
        if not usable or "@" in parts.path + parts.query + parts.fragment:
            raise InputError(
                "schema_registry: expected a URL such as https://user:password@host:8081, "
                "with any / ? # in the password percent-encoded"
            )
        if not importlib.util.find_spec("fastavro"):
            raise InputError("schema_registry needs the avro extra: install streamminer[avro]")
        login, _, host = parts.netloc.rpartition("@")
        self._url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._login = base64.b64encode(unquote(login).encode()).decode()
        self._known: dict[int, Transcode] = {}
        self._refused: dict[int, str] = {}

    def forget_refusals(self) -> None:
        """Ask again about the schemas that could not be used, which may have come since."""
        self._refused.clear()

    def unframe(self, value: bytes) -> bytes:
        """Give a message as JSON or msgpack, or raise ``InputError`` with the explanation."""
        if len(value) < HEADER_BYTES:
            raise InputError("The message is too short to name a schema.")
        schema_id = int.from_bytes(value[1:HEADER_BYTES])
        if schema_id not in self._known and schema_id not in self._refused:
            try:
                self._known[schema_id] = self._transcoder(self._get(f"schemas/ids/{schema_id}"))
            except InputError as error:
                self._refused[schema_id] = f"The message's schema, {schema_id}, {error}."
        if schema_id in self._refused:
            raise InputError(self._refused[schema_id])
        return self._known[schema_id](value[HEADER_BYTES:])

    def _transcoder(self, schema: _Schema) -> Transcode:
        import fastavro

        if schema.schema_type == "JSON":
            return bytes
        if schema.schema_type != "AVRO":
            raise InputError("is neither Avro nor JSON Schema")
        named: dict[str, Any] = {}
        texts = list(self._with_references(schema, set()))
        try:
            parsed = [fastavro.parse_schema(json.loads(text), named) for text in texts][-1]
        except Exception:  # fastavro has no one base for its errors.
            raise InputError("is not valid Avro") from None
        if any(_reaches(definition, {name}, named) for name, definition in named.items()):
            # fastavro recurses in C without a limit: a deep message would end the process.
            raise InputError("is recursive, which is not supported")
        return partial(_avro_to_msgpack, fastavro.schemaless_reader, parsed)

    def _with_references(self, schema: _Schema, seen: set[_Reference]) -> Iterator[str]:
        for reference in schema.references or ():
            if reference not in seen:
                seen.add(reference)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                yield from self._with_references(self._get(path), seen)
        yield schema.schema

    def _get(self, path: str) -> _Schema:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request, urlopen

        request = Request(f"{self._url}/{path}")
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            try:
                with urlopen(request, timeout=_TIMEOUT_S) as response:
                    return msgspec.json.decode(response.read(), type=_Schema)
            except HTTPError as refusal:
                with refusal:
                    status, body = refusal.code, refusal.read()
        except (OSError, HTTPException, ValueError) as error:
            cause = type(getattr(error, "reason", error)).__name__
            raise UnavailableError(f"the Schema Registry gave no schema ({cause})") from None
        # Any other 404 comes from a wrong URL or a proxy, and says nothing about the message.
        if status == 404 and any(b"%d" % code in body for code in _NOT_FOUND):
            raise InputError("is not in the Schema Registry")
        raise UnavailableError(
            f"the Schema Registry answered {status}; check schema_registry and its password"
        )


def _reaches(schema: Any, outer: set[str], named: dict[str, Any]) -> bool:
    """Tell whether a parsed Avro schema holds one of the named types that hold it."""
    if isinstance(schema, str):
        return schema in outer or (
            schema in named and _reaches(named[schema], outer | {schema}, named)
        )
    if isinstance(schema, dict):
        schema = [schema[key] for key in ("type", "fields", "items", "values") if key in schema]
    return any(_reaches(part, outer, named) for part in schema)


def _avro_to_msgpack(read: Callable[..., Any], schema: Any, payload: bytes) -> bytes:
    stream = io.BytesIO(payload)
    try:
        encoded = msgspec.msgpack.encode(read(stream, schema))
    except Exception:  # As above; and its errors may quote the body.
        encoded = b""
    if not encoded or stream.tell() != len(payload):
        raise InputError("The message does not fit its Avro schema.")
    return encoded
