"""Throwaway certificates for servers on loopback and for their clients."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import trustme
from cryptography.hazmat.primitives import serialization

LOOPBACK = ("127.0.0.1", "localhost")


class Identity(NamedTuple):
    """The PEM files of one party."""

    cert_file: Path
    key_file: Path
    key_and_cert_file: Path


class Authority:
    """A certificate authority that writes to a folder. `ca_file` is what to trust.

    `server` is good for 127.0.0.1 and localhost, and `client` has the common name `client`.
    """

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._ca = trustme.CA()
        self.ca_file = self._write("ca.pem", self._ca.cert_pem.bytes())
        self.server = self.issue("server")
        self.client = self.issue("client")

    def issue(self, name, hosts=LOOPBACK, *, expired=False, key_password=None):
        """Issue a certificate with this common name."""
        not_after = datetime(2020, 1, 1, tzinfo=UTC) if expired else None
        issued = self._ca.issue_cert(*hosts, common_name=name, not_after=not_after)
        cert = issued.cert_chain_pems[0].bytes()
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        key = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,  # the only form that Kafka reads
            serialization.BestAvailableEncryption(key_password.encode())
            if key_password
            else serialization.NoEncryption(),
        )
        return Identity(
            self._write(f"{name}.crt", cert),
            self._write(f"{name}.key", key),
            self._write(f"{name}.pem", key + cert),
        )

    def _write(self, name, pem):
        path = self._folder / name
        path.write_bytes(pem)
        return path
