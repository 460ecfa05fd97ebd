"""Posting drift alerts to a URL, such as a Slack webhook, without ever holding up the miner."""

import html
import logging
import queue
import threading
import time
from collections.abc import Sequence
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from streamminer.drift import Alert

log = logging.getLogger(__name__)

_QUEUED = 1_000
_PAUSES_S = (1, 5, 30, 120)
_TIMEOUT_S = 10
_CLOSING_S = 2


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would turn the post into a GET, which drops the alert and looks like success."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Webhook:
    """Posts alerts in order on a thread of its own. The URL is a secret, and is never logged."""

    def __init__(
        self, url: str, pauses_s: Sequence[float] = _PAUSES_S, timeout_s: float = _TIMEOUT_S
    ) -> None:
        self._url, self._pauses_s, self._timeout_s = url, pauses_s, timeout_s
        self._opener = build_opener(_NoRedirects)
        self._queue: queue.SimpleQueue[Alert | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="webhook", daemon=True)
        self._thread.start()

    def send(self, alert: Alert) -> None:
        """Queue an alert, or drop it if too many are waiting."""
        if self._queue.qsize() < _QUEUED:
            self._queue.put(alert)
        else:
            log.warning("drift_webhook is too far behind to be sent alert %s.", alert.id)

    def close(self) -> None:
        """Wait a moment for what is queued."""
        self._queue.put(None)
        self._thread.join(_CLOSING_S)

    def _work(self) -> None:
        while alert := self._queue.get():
            if failure := self._deliver(_message(alert)):
                log.warning("drift_webhook did not take alert %s: %s.", alert.id, failure)

    def _deliver(self, body: bytes) -> str | None:
        """Post until it works or cannot. A failure is named by its kind: its text may quote."""
        for pause_s in (0, *self._pauses_s):
            time.sleep(pause_s)
            try:
                request = Request(self._url, body, {"Content-Type": "application/json"})
                self._opener.open(request, timeout=self._timeout_s).close()
            except HTTPError as error:
                error.close()
                failure = f"HTTP {error.code}"
                busy = error.code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
                if error.code < HTTPStatus.INTERNAL_SERVER_ERROR and not busy:
                    break
            except (OSError, HTTPException, ValueError) as error:
                cause = getattr(error, "reason", None)
                failure = type(cause if isinstance(cause, OSError) else error).__name__
            else:
                return None
        return failure


def _message(alert: Alert) -> bytes:
    """Slack shows ``text``, in which only ``&``, ``<`` and ``>`` can make a mention or a link."""
    text = html.escape(f"Drift {alert.state} in {alert.segment}: {alert.summary}", quote=False)
    plain = {"mrkdwn": False, "parse": "none", "link_names": False, "unfurl_links": False}
    return msgspec.json.encode({"text": text, **plain, "alert": alert.as_dict()})
