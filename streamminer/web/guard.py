"""Whom the API serves: requests that call it by a name of its own, and that hold its token."""

import re
from fnmatch import translate
from functools import lru_cache
from hashlib import blake2s
from hmac import compare_digest

from starlette.exceptions import HTTPException
from starlette.types import Scope

from streamminer.errors import InputError
from streamminer.settings import HttpSettings

PROBES = frozenset({"/healthz", "/readyz"})
"""These tell nothing, and a prober has neither a name for the server nor its token."""

# The dashboard's files hold no data, and it takes them to ask for the token.
_FILES = re.compile(r"/|/dashboard/(plotly\.min\.js|static/.*)")
_AUTHORITY = re.compile(r"(?:https?://)?([\w*.-]+?|\[[\da-f:.]+\])\.?(?::\d+)?/?", re.ASCII)
_LOOPBACK = r"(.+\.)?localhost|127(\.\d+){3}|\[::1\]"
# A web page can read a server by pointing a public name of its own at it. None can own these:
# an address, a name with no dot as in Compose, or that of a Kubernetes Service.
_INTERNAL = r"[\d.]+|[^.]+|.+\.svc(\.cluster\.local)?"


class Guard:
    """Checks a request's Host, Origin and Authorization."""

    def __init__(self, settings: HttpSettings) -> None:
        settings.check_access()
        listed = " ".join(settings.allowed_hosts).replace(",", " ").split()
        trusted = [_LOOPBACK, *map(_pattern, listed)]
        own = [] if settings.on_loopback else [_INTERNAL, re.escape(settings.host.lower())]
        self._origins = re.compile("|".join(trusted))
        self._hosts = re.compile("|".join(trusted + own))
        self._digest = settings.api_token and _digest(settings.api_token.encode())
        self._check_names = lru_cache(64)(self._check_new_names)

    def check(self, scope: Scope) -> None:
        """Raise the refusal that a request is due, if any."""
        if (path := scope["path"]) in PROBES:
            return
        headers = dict(scope["headers"])
        self._check_names(headers.get(b"host", b""), headers.get(b"origin"))
        if self._digest:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            right = compare_digest(_digest(token.strip()), self._digest)
            if not (right and scheme.lower() == b"bearer") and not _FILES.fullmatch(path):
                fault = "has the wrong token" if token else "has no token"
                message = f"the request {fault}: send api_token as Authorization: Bearer TOKEN"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    def _check_new_names(self, host: bytes, origin: bytes | None) -> None:
        name = _name(host.decode("latin-1"))
        if host and not self._hosts.fullmatch(name):  # Every browser sends one.
            raise _foreign("Host", host)
        if origin is not None:
            page = _name(origin.decode("latin-1"))
            if not (page == name != "" or self._origins.fullmatch(page)):
                raise _foreign("Origin", origin)


def _name(authority: str) -> str:
    """Give the bare name in a header or a setting, or nothing if it is malformed.

    >>> _name("https://Shop.example.:8443/"), _name("[::1]:80"), _name("localhost@shop.example")
    ('shop.example', '[::1]', '')
    """
    found = _AUTHORITY.fullmatch(authority.lower())
    return found[1] if found else ""


def _pattern(allowed: str) -> str:
    if not (name := _name(allowed)):
        raise InputError(
            f"allowed_hosts: expected a name such as shop.example or *.example, not {allowed!r:.80}"
        )
    return translate(name.replace("[", "[[]"))


def _digest(token: bytes) -> bytes:
    """Digests are all of one length, so the time to compare them does not tell the token's."""
    return blake2s(token).digest()


def _foreign(header: str, value: bytes) -> HTTPException:
    shown = value[:100].decode("latin-1")
    return HTTPException(
        403,
        f"the {header} {shown!r} is foreign to this API; if it is yours, add it to allowed_hosts",
    )
