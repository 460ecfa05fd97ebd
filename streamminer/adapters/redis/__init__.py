"""The ``Store`` port on Redis."""

from streamminer.adapters.redis.store import RedisStore

__all__ = ["RedisStore"]
