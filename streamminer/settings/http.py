"""Settings for serving HTTP."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated

from msgspec import Meta

from streamminer.errors import InputError
from streamminer.settings.values import Secret, about


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """Where the API listens, and whom it serves."""

    host: Annotated[
        str, about("The address that the API listens on. Off loopback, it needs api_token.")
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535), about("The API's port.")] = 8080
    api_token: Annotated[
        Secret | None, about("A token that requests must give, as Authorization: Bearer TOKEN.")
    ] = None
    allow_anonymous: Annotated[
        bool, about("Serve whoever can reach an address off loopback, with no api_token.")
    ] = False
    allowed_hosts: Annotated[
        tuple[str, ...],
        about("A further name to accept in Host and Origin, such as shop.example or *.example."),
    ] = ()

    @property
    def on_loopback(self) -> bool:
        """Whether only this machine can reach the API."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def check_access(self) -> None:
        """Refuse to serve other machines unguarded by accident. Only what serves calls this."""
        if not (self.on_loopback or self.api_token or self.allow_anonymous):
            raise InputError(
                f"host {self.host!r} lets other machines reach the API: set api_token (best as "
                "STREAMMINER_API_TOKEN), or allow_anonymous (--allow-anonymous) to serve anybody"
            )
        if self.api_token and not re.fullmatch("[!-~]+", self.api_token):
            raise InputError(
                "api_token must be ASCII with no spaces, to fit a header: "
                "make one with `openssl rand -hex 32`"
            )
