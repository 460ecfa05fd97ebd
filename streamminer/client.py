"""Recommendations in the caller's own process, from a running pipeline's Redis."""

import logging
import threading
from collections.abc import Iterable
from typing import Any, Self

from streamminer.adapters import connect_store
from streamminer.errors import StateError, StreamminerError
from streamminer.pipeline.lookups import Lookups
from streamminer.pipeline.lookups.answers import Answer
from streamminer.settings import ItemSettings, ServerSettings, parse
from streamminer.sources.items import ItemRules

log = logging.getLogger(__name__)

_STEP_S = 0.2


class Client:
    """Gives the API's answers from memory, and takes new generations in the background.

    ``items`` are the pipeline's own ``catalog``, ``level``, ``also_level`` and ``ignore``. Threads
    may share a client. Close it, or use it in a ``with`` block.
    """

    def __init__(
        self,
        redis: str = ServerSettings.redis,
        name: str = ServerSettings.name,
        *,
        redis_password: str | None = None,
        **items: Any,
    ) -> None:
        settings = parse(ItemSettings, items)
        server = {"redis": redis, "name": name, "redis_password": redis_password}
        self._store = connect_store(parse(ServerSettings, server))
        self._lookups = Lookups(self._store, ItemRules(settings), settings.catalog)
        self._stop = threading.Event()
        # A daemon, so that a client left open does not keep its program from ending.
        self._thread = threading.Thread(target=self._follow, name="streamminer", daemon=True)
        self._thread.start()

    def recommend(self, cart: Iterable[Any], limit: int = 5, **options: Any) -> Answer:
        """Answer as ``/v1/recommendations`` does.

        ``options`` are ``segment``, ``exclude``, ``category`` and ``without_category``. Only the
        look-up of a segment that has been idle waits for Redis, and not for long.
        """
        return self.recommend_many([cart], limit, **options)[0]

    def recommend_many(
        self, carts: Iterable[Iterable[Any]], limit: int = 5, **options: Any
    ) -> list[Answer]:
        """Give what ``recommend`` does for each cart, all from one generation."""
        if self._stop.is_set():
            raise StateError("this client is closed")
        return self._lookups.recommend_many(carts, limit, **options)

    def close(self) -> None:
        """Stop following the pipeline, and release the connections."""
        self._stop.set()
        self._thread.join()
        self._lookups.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self) -> None:
        failing = False
        while not self._stop.is_set():
            try:
                self._lookups.step(0)
                failing = False
            except StreamminerError as error:
                if not failing:
                    log.warning("Answers will age until this is put right: %s", error)
                failing = True
            self._stop.wait(_STEP_S)
