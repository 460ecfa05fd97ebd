"""The OpenAPI document, from the types that parse requests and shape replies."""

from collections import defaultdict
from importlib.metadata import version
from typing import Any

import msgspec
from starlette.responses import Response

from streamminer.web.endpoints import ENDPOINTS, Endpoint
from streamminer.web.guard import PROBES
from streamminer.web.replies import Error

Schema = dict[str, Any]

_TEXT = {"schema": {"type": "string"}}
_BEARER = {"type": "http", "scheme": "bearer", "description": "The setting api_token."}
_REFUSALS = {
    "401": "The server has an api_token, and the request lacks it.",
    "403": "The Host or Origin is foreign, and not among allowed_hosts.",
}


def openapi(*, needs_token: bool) -> Schema:
    """Describe every endpoint, in OpenAPI 3.1."""
    kinds = {kind for each in ENDPOINTS for kind in each.types} - {Response}
    _, schemas = msgspec.json.schema_components(
        [Error, *sorted(kinds, key=str)],
        schema_hook=lambda _: {"type": "string"},
        ref_template="#/components/schemas/{name}",
    )
    paths = defaultdict[str, Schema](dict)
    for endpoint in ENDPOINTS:
        paths[endpoint.path][endpoint.method.lower()] = _operation(endpoint, schemas)
    in_urls = {each.types[0].__name__ for each in ENDPOINTS if each.method == "GET"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamminer", "version": version("streamminer")},
        "paths": paths,
        "security": [{"token": []}] if needs_token else [{"token": []}, {}],
        "components": {
            "schemas": {name: schemas[name] for name in sorted(schemas.keys() - in_urls)},
            "securitySchemes": {"token": _BEARER},
        },
    }


def _operation(endpoint: Endpoint, schemas: dict[str, Schema]) -> Schema:
    query, reply = endpoint.types
    parameters = schemas[query.__name__]["properties"]
    content = {"text/plain": _TEXT} if reply is Response else _json(reply)
    if "format" in parameters:
        content["text/csv"] = _TEXT
    operation: Schema = {
        "operationId": endpoint.answer.__name__,
        "summary": endpoint.answer.__doc__,
        "responses": {
            "200": {"description": "The answer.", "content": content},
            "default": {"description": Error.__doc__, "content": _json(Error)},
        },
    }
    if endpoint.path in PROBES:
        return operation | {"security": []}
    for status, cause in _REFUSALS.items():
        operation["responses"][status] = {"description": cause, "content": _json(Error)}
    if endpoint.method == "POST":
        return operation | {"requestBody": {"required": True, "content": _json(query)}}
    return operation | {"parameters": [_parameter(*each) for each in parameters.items()]}


def _parameter(name: str, schema: Schema) -> Schema:
    return {"name": name, "in": "query", "description": schema["description"], "schema": schema}


def _json(kind: type) -> Schema:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}
