"""Settings for reaching Redis."""

from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlencode

from streamminer.settings.values import Secret, about


@dataclass(frozen=True, kw_only=True)
class RedisSettings:
    """How Redis is reached."""

    redis: Annotated[
        str, about("Redis's URL: redis://, redis+sentinel:// or redis+cluster://; rediss for TLS.")
    ] = field(default="redis://localhost:6379", repr=False)  # It may hold a password.
    redis_password: Annotated[
        Secret | None, about("Redis's password, in place of any in the URL.")
    ] = None

    @property
    def redis_url(self) -> str:
        """The URL to connect to, with ``redis_password`` in it."""
        url = self.redis.strip()
        if not self.redis_password:
            return url
        return f"{url}{'&' if '?' in url else '?'}{urlencode({'password': self.redis_password})}"
