"""Where a cluster is and how to sign in to it, in the terms of both clients."""

import re
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from threading import Timer
from typing import Any

from streamminer.errors import InputError
from streamminer.settings.kafka import KafkaSettings

Config = dict[str, Any]

HANDSHAKE_TIMEOUT_S = 3


class Endpoint:
    """A cluster's servers and the credentials for them. As text, it is the servers alone."""

    def __init__(self, settings: KafkaSettings) -> None:
        settings.check_kafka()
        self.settings = settings
        self.servers = addresses(settings.kafka)
        self._ca_file = _path(settings, "kafka_ca_file")
        self._cert_file = _path(settings, "kafka_cert_file")
        self._key_file = _path(settings, "kafka_key_file")
        # A server on loopback is no exception for a password: it can name brokers anywhere.
        implied = bool(self._ca_file or self._cert_file or settings.kafka_sasl)
        self.tls = implied if settings.kafka_tls is None else settings.kafka_tls
        if self.tls:
            self.tls_context()  # To a client, a bad file is one more reason to try again.

    def __str__(self) -> str:
        return ",".join(self.servers)

    def for_python(self) -> Config:
        """Configure a kafka-python client."""
        settings, user = self.settings, self.settings.kafka_username
        if user and settings.kafka_sasl != "PLAIN":  # The client omits the escapes of RFC 5802.
            user = user.replace("=", "=3D").replace(",", "=2C")
        return {
            "bootstrap_servers": self.servers,
            "security_protocol": self._protocol(),
            "ssl_context": self,
            "sasl_mechanism": settings.kafka_sasl,
            "sasl_plain_username": user,
            "sasl_plain_password": settings.kafka_password,
        }

    def for_confluent(self) -> Config:
        """Configure a confluent-kafka client, whose own OpenSSL is told what Python trusts."""
        settings, system = self.settings, ssl.get_default_verify_paths()
        config = {
            "bootstrap.servers": str(self),
            "security.protocol": self._protocol(),
            "ssl.endpoint.identification.algorithm": "https",
            "ssl.ca.location": self._ca_file or system.cafile or system.capath,
            "ssl.certificate.location": self._cert_file,
            "ssl.key.location": self._key_file,
            "ssl.key.password": settings.kafka_key_password,
            "sasl.mechanism": settings.kafka_sasl,
            "sasl.username": settings.kafka_username,
            "sasl.password": settings.kafka_password,
        }
        return {key: value for key, value in config.items() if value}

    def tls_context(self) -> ssl.SSLContext:
        """Load the files. The context verifies certificates and host names."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self._ca_file:
                context.load_verify_locations(self._ca_file)
            else:
                context.load_default_certs()
        except OSError:
            raise InputError(f"kafka_ca_file {self._ca_file} holds no PEM certificate") from None
        try:
            if self._cert_file:  # With no password at all, OpenSSL would ask the terminal.
                password = self.settings.kafka_key_password or ""
                context.load_cert_chain(self._cert_file, self._key_file, password)
        except (OSError, ValueError):
            raise InputError(
                f"kafka_cert_file {self._cert_file} and kafka_key_file {self._key_file} are not a "
                "PEM certificate and its key, or kafka_key_password does not open the key"
            ) from None
        return context

    def wrap_socket(self, plain: socket.socket, **options: Any) -> ssl.SSLSocket:
        """Stand in for kafka-python's TLS context, to read renewed files and limit handshakes."""
        wrapped = self.tls_context().wrap_socket(plain, **options)
        timer = Timer(HANDSHAKE_TIMEOUT_S, _end_handshake, [wrapped])
        timer.daemon = True
        timer.start()
        return wrapped

    def _protocol(self) -> str:
        return ("SASL_" if self.settings.kafka_sasl else "") + ("SSL" if self.tls else "PLAINTEXT")


def addresses(servers: str) -> list[str]:
    """Check a list of bootstrap servers, and write each as both clients take it.

    >>> addresses("PLAINTEXT://kafka-1:9092, [::1]:9093, kafka-3")
    ['kafka-1:9092', '[::1]:9093', 'kafka-3']
    """
    listed = [each.removeprefix("PLAINTEXT://") for each in servers.replace(",", " ").split()]
    matches = [re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d+))?", each) for each in listed]
    if not matches or not all(match and int(match[1] or 0) <= 65_535 for match in matches):
        raise InputError(
            "kafka is not a list of servers; write it like host1:9092,host2:9092, "
            "and ask for security with kafka_tls or kafka_sasl"
        )
    return listed


def _end_handshake(wrapped: ssl.SSLSocket) -> None:
    # kafka-python would wait for ever on a broker that takes the connection and then hangs.
    if not wrapped.version():
        with suppress(OSError):
            socket.socket.shutdown(wrapped, socket.SHUT_RDWR)


def _path(settings: KafkaSettings, name: str) -> str | None:
    if not (text := getattr(settings, name)):
        return None
    try:
        with Path(text).expanduser().open("rb") as file:
            return file.name
    except OSError as error:  # The value is not shown: it may be a key, pasted for its path.
        raise InputError(f"{name} names no file that can be read: {error.strerror}") from None
