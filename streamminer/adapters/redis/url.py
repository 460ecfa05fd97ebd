"""What a Redis URL says."""

import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from redis import ConnectionPool, RedisError
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from streamminer.errors import InputError

# Each thread holds at most one connection, and redis-py would refuse the 101st.
_DEFAULTS = {"socket_connect_timeout": 2, "socket_timeout": 5, "max_connections": 2**16}
_PATHS = {
    "": r"/?(?P<db>\d*)/?",
    "sentinel": r"/(?P<service>[^/@]+)/?(?P<db>\d*)/?",
    "cluster": r"/?0?(?P<db>)/?",
}
_BAD_URL = (
    "redis is not a Redis URL; write it like redis://localhost:6379, "
    "rediss://USER:PASSWORD@HOST:6379/0, redis+sentinel://HOST:26379,HOST:26379/SERVICE or "
    "redis+cluster://HOST:6379,HOST:6379, with any / ? # in the password percent-encoded"
)


@dataclass(frozen=True)
class RedisUrl:
    """The servers to ask first, and the options of every connection."""

    topology: str
    """``sentinel``, ``cluster``, or empty for whatever is at the one address."""
    addresses: list[tuple[str, int]]
    service: str
    options: dict[str, Any] = field(repr=False)
    sentinel_login: dict[str, str | None] = field(repr=False)

    def __str__(self) -> str:
        listed = self.options.get("path") or ",".join(f"{h}:{port}" for h, port in self.addresses)
        return f"{listed}/{self.service}" if self.service else listed

    def redact(self, text: str) -> str:
        """Take the passwords out of a text, with any arguments that a server quotes back."""
        text = text.partition(", with args beginning with")[0]  # They may end in half a password.
        for secret in filter(None, (self.options.get("password"), self.sentinel_login["password"])):
            text = text.replace(secret, "***")
        return text


def read_url(text: str) -> RedisUrl:
    """Check a URL, and the files that it names.

    >>> print(read_url("redis+sentinel://:swordfish@one,two:5000/baskets/3"))
    one:26379,two:5000/baskets
    """
    try:
        url = _split(text.strip())
        pool = ConnectionPool(**url.options)
        pool.connection_class(**pool.connection_kwargs)  # checks each option
    except InputError:
        raise
    except (ValueError, TypeError, RedisError):
        raise InputError(_BAD_URL) from None  # the cause may quote the password
    _check_tls_files(url.options)
    return url


def _split(text: str) -> RedisUrl:
    parts = urlsplit(text)
    scheme, _, topology = parts.scheme.partition("+")
    path = re.fullmatch(_PATHS[topology], parts.path) if topology in _PATHS else None
    # redis-py would pass over a path that is no number, or take half a password for the port.
    if not (path or parts.scheme == "unix") or "@" in parts.query or parts.fragment:
        raise ValueError
    login, _, listed = parts.netloc.rpartition("@")
    hosts = [urlsplit(f"//{each.strip()}") for each in listed.split(",")]
    if not all(each.hostname for each in hosts) if topology else len(hosts) > 1:
        raise ValueError
    port = 26379 if topology == "sentinel" else 6379
    addresses = [(unquote(each.hostname or "localhost"), each.port or port) for each in hosts]
    rest = f"/{path['db']}" if path and scheme != "unix" else parts.path
    options = _options(f"{scheme}://{login}@{rest}?{parts.query}")
    if topology == "cluster" and options.pop("db", 0):
        raise ValueError
    sentinel_login = {
        "username": options.pop("sentinel_username", None),
        # A sentinel that wants no password takes any.
        "password": options.pop("sentinel_password", options.get("password")),
    }
    service = unquote(path["service"]) if path and topology == "sentinel" else ""
    return RedisUrl(topology, addresses, service, options, sentinel_login)


def _options(url: str) -> dict[str, Any]:
    options = _DEFAULTS | parse_url(url)  # type: ignore[no-untyped-call]
    if passwords := parse_qs(urlsplit(url).query).get("password"):
        options["password"] = passwords[-1]  # redis_password comes last, and wins
    if not url.startswith("rediss:") and any(name.startswith("ssl_") for name in options):
        raise InputError("redis has ssl_ options but no TLS; begin it with rediss, not redis")
    # A write that was sent again after a timeout could be applied twice.
    return dict(options, retry=Retry(NoBackoff(), 0), decode_responses=False)


def _check_tls_files(options: dict[str, Any]) -> None:
    # redis-py reads them on connecting, where a bad one would look like a server that is away.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if file := options.get("ssl_ca_certs"):
            needed = "ssl_ca_certs must be a PEM file of certificates"
            context.load_verify_locations(file)
        if file := options.get("ssl_certfile") or options.get("ssl_keyfile"):
            needed = "ssl_certfile and ssl_keyfile must be a PEM pair, with any ssl_password"
            key, password = options.get("ssl_keyfile"), options.get("ssl_password", "")
            context.load_cert_chain(file, key, password)
    except OSError as error:
        raise InputError(f"redis: cannot use {file} ({error.strerror}); {needed}") from None
