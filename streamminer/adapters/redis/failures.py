"""What Redis's failures mean: which pass, and what cures each."""

import re

from redis import exceptions
from redis.sentinel import MasterNotFoundError

from streamminer.adapters.redis.url import RedisUrl
from streamminer.errors import StateError, StreamminerError, UnavailableError

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException)

# Patterns for the start of the server's reply, or for the words of redis-py or OpenSSL.
_LASTING = {
    "^NOAUTH|^WRONGPASS": "Check the user in redis, and the password there or in redis_password.",
    "^NOPERM|user executing the script|ACL failure": (
        "Give the user that permission: ACL LOG on the server names it."
    ),
    "CERTIFICATE_VERIFY_FAILED": (
        "Add ?ssl_ca_certs=FILE to redis for a private authority, and use a host that the "
        "server's certificate names."
    ),
    "_ALERT_.*(CERTIFICATE|UNKNOWN_CA)": (
        "It wants a client certificate that it trusts: add ?ssl_certfile=FILE&ssl_keyfile=FILE "
        "to redis."
    ),
    "cluster support disabled": "It is no cluster: take +cluster out of redis.",
    "unknown command .SENTINEL": "It is no sentinel: list the sentinels, usually on port 26379.",
    "^MOVED": "It is a node of a cluster: begin redis with redis+cluster://.",
}
_PASSING = {
    "^OOM": "It is full: raise its maxmemory, or shorten the window.",
    "^LOADING": "It will answer once it has read its data.",
    "^MISCONF": "It cannot write to its disk: free some space, or see its log.",
    "^NOREPLICAS": "Bring a replica back, or lower min-replicas-to-write.",
    "^MASTERDOWN": "It is a replica that has lost its primary: bring that back, or fail over.",
    "^READONLY|previous master": "It is a replica: if no failover is running, use the primary.",
    "^BUSY ": "Another client's script holds it: wait, or send SCRIPT KILL.",
    "^CLUSTERDOWN|not covered": "Some slots have no primary: see redis-cli --cluster check.",
    "^TRYAGAIN|TTL exhausted": "A slot is moving: if it has stalled, see redis-cli --cluster fix.",
    "max number of clients": "Raise its maxclients.",
    "reset by peer|closed by server|EOF occurred|Broken pipe": (
        "If this lasts, see whether it expects TLS (rediss://) or a client certificate."
    ),
    "Timeout connecting|WRONG_VERSION_NUMBER": "Check the address, and whether it speaks TLS.",
}
_SILENCES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.InvalidResponse,
    exceptions.RedisClusterException,
)
_WRAPPERS = (MasterNotFoundError, exceptions.RedisClusterException)


def explain(error: BaseException, url: RedisUrl) -> StreamminerError:
    """Give ``UnavailableError`` for what may pass, and ``StateError`` for the rest."""
    no_primary = isinstance(error, MasterNotFoundError)
    while isinstance(error, _WRAPPERS) and (cause := _cause(error)):
        error = cause
    reason = _reply(error)
    lasting, passing = _cure(_LASTING, reason), _cure(_PASSING, reason)
    if no_primary and isinstance(error, exceptions.AuthenticationError):
        lasting = "The sentinels' login is ?sentinel_username=USER&sentinel_password=… in redis."
    reason = f"{'no primary found: ' * no_primary}{url.redact(reason).rstrip('. ')}."
    if lasting or isinstance(error, exceptions.AuthenticationError | exceptions.AuthorizationError):
        return StateError(f"Redis at {url} refused: {reason} {lasting}".strip())
    if no_primary:
        passing = "Check that the sentinels run, and the service's name in redis."
    if passing or isinstance(error, _SILENCES):
        return UnavailableError(f"Redis at {url} is unavailable: {reason} {passing}".strip())
    return StateError(f"Redis at {url} refused: {reason}")


def _cause(error: BaseException) -> BaseException | None:
    cause = error.__cause__ or error.__context__
    return cause if isinstance(cause, FAILURES) else None


def _reply(error: BaseException) -> str:
    """Put back the code that redis-py takes off a reply."""
    code = getattr(error, "status_code", None)
    return f"{code} {error}" if code and code != "ERR" else str(error)


def _cure(cures: dict[str, str], reason: str) -> str:
    return next((cure for pattern, cure in cures.items() if re.search(pattern, reason)), "")
