"""Committing a generation of a miner's segments, in an order that any crash leaves repairable."""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import TypeVar

from streamminer.drift.incidents import Alert
from streamminer.messages import Rejection
from streamminer.pipeline.miner.alerts import Told, alert_record, read_told
from streamminer.pipeline.miner.audit import Audit
from streamminer.pipeline.miner.past import with_mark
from streamminer.pipeline.miner.records import read_inherited
from streamminer.pipeline.miner.segment import Moment, Outbox, SegmentMiner
from streamminer.pipeline.miner.tenure import Tenure
from streamminer.pipeline.miner.webhook import Webhook
from streamminer.pipeline.miner.writer import NO_GENERATION, DeposedError, SegmentWriter
from streamminer.pipeline.rejected import publish_rejections
from streamminer.pipeline.state.layout import shard_of
from streamminer.pipeline.state.source import Source
from streamminer.ports import ALL, Broker, NoTopicError, Store
from streamminer.settings import Settings

log = logging.getLogger(__name__)

Each = TypeVar("Each")


class Publisher:
    """Whenever it is unsure what was sent, it takes the topics over anew."""

    def __init__(
        self, broker: Broker, store: Store, settings: Settings, keep_alive: Callable[[], None]
    ) -> None:
        """``keep_alive`` is called between segments, since hundreds of them can take minutes."""
        self._broker, self._store, self._settings = broker, store, settings
        self._keep_alive = keep_alive
        self._webhook = Webhook(settings.drift_webhook) if settings.drift_webhook else None
        self._repair_requests: dict[int, str | None] = {}
        self._sent: list[SegmentWriter] = []
        self._told: defaultdict[str, Told] = defaultdict(Told)
        self._audit: Audit | None = None

    def publish(self, tenure: Tenure, now_us: int) -> None:
        """Publish what is due in a tenure's segments. It may raise ``DeposedError``."""
        follower = tenure.follower
        self._check_store(tenure)
        # 1. Kafka acknowledges what the window refused. After a crash, that is sent again.
        self._report_rejections(tenure)
        try:
            audit = (
                self._audit if self._audit and tenure.is_mining else self._take_over(tenure, now_us)
            )
            tenure.start_miners({})
            gaps = sum(source.gaps for source in follower.sources)
            span_us, turns = follower.window.span_us, tenure.turns_to_rerun()
            moment = Moment(now_us, span_us, follower.lag, gaps, follower.position, turns)
            # 2. Redis takes each segment's counts, drift's state and position as one.
            written = self._write(tenure, moment)
            # 3. A crash before or within this step leaves the topics behind Redis.
            self._send(written, audit, moment)
        except BaseException:
            tenure.stop_miners()  # Only a takeover can tell what reached the topics.
            raise
        # 4. A miner that was paused may have sent these after its successor's.
        self.check_sent()
        # 5. Or another may have, and died before its own step 4.
        if not tenure.lost_shards and audit.finds_strays(tenure.miners, now_us):
            log.warning("The rules topic has records of another writer, so all are sent again.")
            tenure.stop_miners()

    def save(self, tenure: Tenure) -> None:
        """Store where a miner that is catching up stands, without publishing a generation."""
        self._report_rejections(tenure)
        position = tenure.follower.position
        for name, (view, writer, past) in tenure.segments.items():
            blobs = with_mark(past.changes(), position.mark, view.blobs())
            writer.write(NO_GENERATION, blobs, position=position if name == ALL else None)

    def check_sent(self) -> None:
        """Ask a shard's owner to send everything again, if this miner has published out of turn."""
        if shards := {shard_of(writer.name) for writer in self._sent if writer.is_deposed()}:
            self._store.record_facts({f"repair/{shard}": secrets.token_hex(8) for shard in shards})
        self._sent = []

    def close(self) -> None:
        """Give the webhook a moment for what it still holds."""
        if self._webhook:
            self._webhook.close()

    def _take_over(self, tenure: Tenure, now_us: int) -> Audit:
        """Read what the topics hold, so that each segment's next generation puts them right."""
        self._audit, started_s = Audit(self._broker, self._settings, now_us), time.monotonic()
        self._told = read_told(self._broker, self._settings)
        inherited = read_inherited(self._broker, self._settings, tenure.owns)
        self._audit.rest_after(time.monotonic() - started_s)
        tenure.start_miners(inherited)
        return self._audit

    def _write(self, tenure: Tenure, moment: Moment) -> dict[SegmentMiner, Outbox | None]:
        """Refresh the segments. One that has passed to another miner does not stop the rest."""
        written = {}
        for segment in self._staying_alive(tenure.miners.values()):
            with tenure.noting_losses():
                written[segment] = segment.refresh(moment)
        return written

    def _send(
        self, written: dict[SegmentMiner, Outbox | None], audit: Audit, moment: Moment
    ) -> None:
        """Send rules and alerts, then the statuses that say that their generations are complete."""
        due = {segment: outbox for segment, outbox in written.items() if outbox}
        self._sent += [segment.writer for segment in due]
        rules = chain.from_iterable(outbox.rules for outbox in self._staying_alive(due.values()))
        self._broker.publish(self._settings.topic("rules"), audit.counting(rules))
        for segment in written:
            self._send_alerts(segment, moment.position.mark.clock_us)
        self._broker.publish(self._settings.topic("status"), [each.status for each in due.values()])

    def _staying_alive(self, work: Iterable[Each]) -> Iterator[Each]:
        for each in work:
            self._keep_alive()
            yield each

    def _send_alerts(self, segment: SegmentMiner, clock_us: int) -> None:
        """Empty a stored outbox. After a crash before the write, the topic shows what was sent."""
        monitor, told = segment.past.monitor, self._told[segment.name]
        if alerts := told.retold(monitor):
            self._tell(told, alerts)
            monitor.acknowledge(len(alerts))
            segment.writer.write(NO_GENERATION, segment.past.changes())
        if (endings := told.endings(monitor, clock_us)) and not segment.writer.is_deposed():
            self._tell(told, endings)

    def _tell(self, told: Told, alerts: list[Alert]) -> None:
        latest, news = told.latest, []
        for alert in alerts:
            if not told.has(alert):
                told.note(alert)
                news.append(alert)
        self._broker.publish(self._settings.topic("drift"), map(alert_record, news))
        # The topic's newest alerts may be those of a miner that did not get as far as this.
        for alert in alerts:
            if self._webhook and not alert.backfill and (alert in news or alert.at >= latest):
                self._webhook.send(alert)

    def _check_store(self, tenure: Tenure) -> None:
        """Notice, even on a quiet feed, a request for repair and a store that has gone back."""
        facts = self._store.facts()
        requests = {shard: facts.get(f"repair/{shard}") for shard in tenure.shards}
        if requests.items() - self._repair_requests.items():
            tenure.stop_miners()
        self._repair_requests = requests
        if first := next(iter(tenure.miners.values()), None):
            if first.writer.is_deposed():
                raise DeposedError(first.name)
            if unnamed := tenure.miners.keys() - self._store.segments():
                raise DeposedError(min(unnamed))

    def _report_rejections(self, tenure: Tenure) -> None:
        follower = tenure.follower
        if tenure.has_whole_feed:
            for partition, group in groupby(sorted(follower.rejections), lambda it: it.partition):
                self._reject(list(group), follower.sources[partition])
        follower.rejections.clear()

    def _reject(self, rejections: list[Rejection], source: Source) -> None:
        """Name one log's rejected messages as Kafka does, with the values that it still has."""
        name, partition = self._settings.topic("transactions"), rejections[0].partition
        offsets = [each.offset - source.base for each in rejections if each.offset >= source.origin]
        values: list[bytes | None] = []
        with suppress(NoTopicError):
            if self._broker.describe(name).id == source.topic_id:
                values = self._broker.look_up(name, partition, offsets)
        named = [each._replace(offset=source.kafka_offset(each.offset)) for each in rejections]
        gone = [None] * (len(named) - len(values))
        publish_rejections(self._broker, self._settings, named, [*gone, *values])
