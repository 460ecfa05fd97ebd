"""Asking a broker why it will not let a client in.

kafka-python retries on every such failure and names none, and it drops an answer that arrives
together with the hang-up. So this signs in by itself, over one blocking socket. The SASL
mechanisms are the client's, from outside its public API: the other way is to write SCRAM again.
"""

import re
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from kafka import errors
from kafka.net.sasl import get_sasl_mechanism

from streamminer.adapters.kafka.endpoint import Endpoint

_TIMEOUT_S = 2
_DEFAULT_PORT = 9092
_SASL_HANDSHAKE, _SASL_AUTHENTICATE = 17, 36
_TLS_ALERT = b"\x15\x03"
_LONGEST_ANSWER = 1 << 16


class _RefusedError(Exception):
    """The broker has said why."""


def refusal(endpoint: Endpoint, server: str) -> str | None:
    """Say what a server objects to, if anything. A hang-up is no answer: proxies do that too."""
    try:
        with _connect(server, endpoint.tls_context() if endpoint.tls else None) as connection:
            _sign_in(connection, endpoint)
    except _RefusedError as error:
        return str(error)
    except ssl.SSLCertVerificationError as error:
        return (
            f"has a certificate that cannot be trusted ({error.verify_message.rstrip('.')}): it "
            "must be in date, be for this host, and come from an authority in kafka_ca_file"
        )
    except (ssl.SSLError, ConnectionResetError) as error:
        if "CERTIFICATE" in (alert := str(getattr(error, "reason", ""))):
            return (
                f"wants a client certificate that it trusts and that is in date ({alert}): "
                "check kafka_cert_file and kafka_key_file"
            )
        if endpoint.tls and _answers_in_clear(server):
            return "has no TLS on this port: name its TLS port, or set kafka_tls to false"
    except (OSError, ValueError, struct.error):
        pass
    return None


def _answers_in_clear(server: str) -> bool:
    with suppress(OSError, struct.error, _RefusedError), _connect(server, None) as connection:
        _handshake(connection, "")
        return True
    return False


def _sign_in(connection: socket.socket, endpoint: Endpoint) -> None:
    settings, mechanism = endpoint.settings, endpoint.settings.kafka_sasl or ""
    code, listed = _handshake(connection, mechanism)
    if code == errors.UnsupportedSaslMechanismError.errno:
        offered = b" or ".join(re.findall(rb"[A-Z][A-Z0-9_-]+", listed)).decode()
        raise _RefusedError(
            f"wants SASL: set kafka_sasl to {offered}, with kafka_username and kafka_password"
        )
    if mechanism and code == errors.IllegalSaslStateError.errno:
        raise _RefusedError("takes no password on this port: unset kafka_sasl, or name another")
    sasl = get_sasl_mechanism(mechanism)(**endpoint.for_python()) if mechanism else None
    while sasl and not code and not sasl.is_done():
        token = sasl.auth_bytes()
        code, answer = _ask(connection, _SASL_AUTHENTICATE, 0, len(token).to_bytes(4) + token)
        if code == errors.SaslAuthenticationFailedError.errno:
            raise _RefusedError(
                f"refused the password of {settings.kafka_username} for {mechanism}: "
                "check kafka_username, kafka_password and kafka_sasl"
            )
        (message_length,) = struct.unpack_from(">h", answer)
        sasl.receive(answer[2 + max(0, message_length) + 4 :])


def _handshake(connection: socket.socket, mechanism: str) -> tuple[int, bytes]:
    return _ask(connection, _SASL_HANDSHAKE, 1, len(mechanism).to_bytes(2) + mechanism.encode())


def _ask(connection: socket.socket, api_key: int, version: int, body: bytes) -> tuple[int, bytes]:
    """Send a request, and give its answer's error code and what follows that."""
    request = struct.pack(">hhih", api_key, version, 0, 0) + body
    # A broker that rejects a certificate says so and hangs up, perhaps before this is sent.
    with suppress(OSError):
        connection.sendall(len(request).to_bytes(4) + request)
    with connection.makefile("rb") as incoming:
        if (size := incoming.read(4)).startswith(_TLS_ALERT):
            raise _RefusedError("wants TLS on this port: set kafka_tls to true, or kafka_ca_file")
        if int.from_bytes(size) > _LONGEST_ANSWER:
            raise _RefusedError("does not speak Kafka's protocol: check the port in kafka")
        answer = incoming.read(int.from_bytes(size))
    return struct.unpack_from(">ih", answer)[1], answer[6:]


@contextmanager
def _connect(server: str, context: ssl.SSLContext | None) -> Iterator[socket.socket]:
    address = urlsplit(f"//{server}")
    host = str(address.hostname).rstrip(".")
    with (
        socket.create_connection((host, address.port or _DEFAULT_PORT), _TIMEOUT_S) as plain,
        context.wrap_socket(plain, server_hostname=host) if context else plain as connection,
    ):
        yield connection
