"""Limits on requests, with the default HTTP parser and with that of the `fast` extra."""

import json
import socket
from contextlib import closing
from http.client import HTTPResponse

import pytest
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamminer.web import connections
from streamminer.web.connections import MAX_BODY_BYTES, MAX_HEAD_BYTES, Connection
from tests.web.shop import Shop

GET = b"GET /v1/recommendations HTTP/1.1\r\nHost: localhost\r\n"
POST = GET.replace(b"GET", b"POST")
CHUNK = b"%x\r\n%b\r\n" % (MAX_BODY_BYTES // 2, b" " * (MAX_BODY_BYTES // 2))


@pytest.fixture(scope="module", params=[H11Protocol, HttpToolsProtocol])
def shop(request):
    bases, Connection.__bases__ = Connection.__bases__, (request.param,)
    with closing(Shop()) as shop:
        shop.sell("tea milk", "tea milk")
        yield shop
    Connection.__bases__ = bases


@pytest.fixture
def till(shop):
    """A connection that has had one answer."""
    with socket.create_connection(("127.0.0.1", shop.http.base_url.port), timeout=30) as till:
        assert ask(till, GET + b"\r\n")[0] == 200
        yield till


def ask(till, request):
    till.sendall(request)
    with HTTPResponse(till) as response:
        response.begin()
        return response.status, json.load(response)


def padded(head, size):
    return (head + b"Padding: ").ljust(size - 4, b"x") + b"\r\n\r\n"


@pytest.mark.parametrize(
    ("request_bytes", "status", "message"),
    [
        (b"GET /v1/recommendations?item=".ljust(MAX_HEAD_BYTES, b"x"), 431, "by POST"),
        (padded(GET, MAX_HEAD_BYTES + 1), 431, "64,000 bytes"),
        (GET + b"A: b\r\n" * 11_000, 431, "64,000 bytes"),
        (POST + b"Content-Length: 1000001\r\n\r\n", 413, "1,000,000 bytes"),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n" + CHUNK * 3, 413, "1,000,000 bytes"),
        (b"GET /v1/recommendations?item=oat milk HTTP/1.1\r\n\r\n", 400, "percent-encoded"),
    ],
    ids=["URL", "header", "headers", "length", "chunks", "syntax"],
)
def test_a_request_past_a_limit_is_refused_before_it_ends(till, request_bytes, status, message):
    found, reply = ask(till, request_bytes)
    assert found == reply["error"]["status"] == status
    assert message in reply["error"]["message"]


def test_requests_at_the_limits_are_served_one_after_another(till):
    head = padded(POST + b"Content-Length: %d\r\n" % MAX_BODY_BYTES, MAX_HEAD_BYTES)
    for request in [head + b"{}".ljust(MAX_BODY_BYTES), padded(GET, MAX_HEAD_BYTES)] * 2:
        assert ask(till, request)[0] == 200


@pytest.mark.parametrize("part", [b"GET /v1", GET, POST + b"Content-Length: 2\r\n\r\n{"])
def test_a_request_that_stalls_is_cut_off(till, monkeypatch, part):
    monkeypatch.setattr(connections, "PATIENCE_S", 0.02)
    assert ask(till, part)[0] == 408
    assert till.recv(1) == b""


def test_a_connection_that_never_speaks_is_closed(shop, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_S", 0.02)
    with socket.create_connection(("127.0.0.1", shop.http.base_url.port), timeout=30) as till:
        assert till.recv(1) == b""
