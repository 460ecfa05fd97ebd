"""Committing a generation of a miner's segments, in an order that any crash leaves repairable."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from streamminer.drift.incidents import Alert
from streamminer.messages import Rejection
from streamminer.pipeline.miner.alerts import Told, alert_record, read_told
from streamminer.pipeline.miner.audit import Audit
from streamminer.pipeline.miner.past import with_mark
from streamminer.pipeline.miner.records import read_inherited, with_gaps
from streamminer.pipeline.miner.segment import Moment, SegmentMiner
from streamminer.pipeline.miner.tenure import Tenure
from streamminer.pipeline.miner.webhook import Webhook
from streamminer.pipeline.miner.writer import NO_GENERATION, DeposedError, SegmentWriter
from streamminer.pipeline.rejected import publish_rejections
from streamminer.pipeline.state.layout import shard_of
from streamminer.pipeline.state.source import Source
from streamminer.ports import ALL, Broker, Record, Store
from streamminer.settings import Settings

log = logging.getLogger(__name__)


class Publisher:
    """Whenever it is unsure what was sent, it takes the topics over anew."""

    def __init__(self, broker: Broker, store: Store, settings: Settings) -> None:
        self._broker, self._store, self._settings = broker, store, settings
        self._webhook = Webhook(settings.drift_webhook) if settings.drift_webhook else None
        self._repair_request: str | None = None
        self._sent: list[SegmentWriter] = []
        self._told: defaultdict[str, Told] = defaultdict(Told)
        self._audit: Audit | None = None

    def publish(self, tenure: Tenure, now_us: int) -> None:
        """Publish what is due in a tenure's segments, or raise ``DeposedError``."""
        follower = tenure.follower
        try:
            self._check_store(tenure)
            if self._audit and tenure.miners:
                tenure.start_miners({})
            else:
                self._audit = Audit(self._broker, self._settings, now_us)
                self._told = read_told(self._broker, self._settings)
                tenure.start_miners(read_inherited(self._broker, self._settings))
            moment = Moment(now_us, follower.window.span_us, follower.lag, follower.position)
            self._commit(tenure, moment, self._audit)
        except BaseException:
            tenure.miners.clear()  # Only a takeover can tell what reached the topic.
            raise

    def save(self, tenure: Tenure) -> None:
        """Store where a miner that is catching up stands, without publishing a generation."""
        self._report_rejections(tenure)
        position = tenure.follower.position
        for name, (view, writer, past) in tenure.segments.items():
            blobs = with_mark(past.changes(), position.mark, view.blobs())
            writer.write(NO_GENERATION, blobs, position=position if name == ALL else None)

    def check_sent(self) -> None:
        """Ask the owners to send everything again, if this miner has published out of turn."""
        if any(writer.is_deposed() for writer in self._sent):
            self._store.record_facts({"repair_request": secrets.token_hex(8)})
        self._sent = []

    def close(self) -> None:
        """Give the webhook a moment for what it still holds."""
        if self._webhook:
            self._webhook.close()

    def _commit(self, tenure: Tenure, moment: Moment, audit: Audit) -> None:
        # 1. Kafka acknowledges what the window refused. After a crash, that is sent again.
        self._report_rejections(tenure)
        # 2. Redis takes counts, drift's state and position as one, unless this miner is deposed.
        written = {segment: segment.refresh(moment) for segment in tenure.miners.values()}
        due = {segment: outbox for segment, outbox in written.items() if outbox}
        self._sent += [segment.writer for segment in due]
        # 3. Rules and alerts, then the status that ends their generation. A crash before or within
        #    this step leaves the topics behind Redis, and the next takeover puts them right.
        rules = chain.from_iterable(outbox.rules for outbox in due.values())
        self._broker.publish(self._settings.topic("rules"), _counted(rules, audit))
        for segment in written:
            self._send_alerts(segment, moment.position.mark.clock_us)
        gaps = sum(source.gaps for source in tenure.follower.sources)
        statuses = [with_gaps(outbox.status, gaps) for outbox in due.values()]
        self._broker.publish(self._settings.topic("status"), statuses)
        # 4. A miner that was paused may have sent these after its successor's.
        self.check_sent()
        # 5. Or another may have, and died before its own step 4.
        if audit.finds_strays(tenure.miners, moment.now_us):
            log.warning("The rules topic has records of another writer, so all are sent again.")
            tenure.miners.clear()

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
        request = self._store.facts().get("repair_request")
        if request != self._repair_request:
            self._repair_request = request
            tenure.miners.clear()
        if tenure.miners and (
            next(iter(tenure.miners.values())).writer.is_deposed()
            or tenure.miners.keys() - self._store.segments()
        ):
            raise DeposedError

    def _report_rejections(self, tenure: Tenure) -> None:
        follower = tenure.follower
        if shard_of(ALL) in tenure.shards:
            for partition, group in groupby(sorted(follower.rejections), lambda it: it.partition):
                self._reject(list(group), follower.sources[partition])
        follower.rejections.clear()

    def _reject(self, rejections: list[Rejection], source: Source) -> None:
        """Name one log's rejected messages as Kafka does, with the values that it still has."""
        name, partition = self._settings.topic("transactions"), rejections[0].partition
        offsets = [each.offset - source.base for each in rejections if each.offset >= source.origin]
        topic = self._broker.describe(name)
        is_there = topic.id == source.topic_id and partition < len(topic.partitions)
        values = self._broker.look_up(name, partition, offsets) if is_there else []
        named = [each._replace(offset=source.kafka_offset(each.offset)) for each in rejections]
        gone = [None] * (len(named) - len(values))
        publish_rejections(self._broker, self._settings, named, [*gone, *values])


def _counted(records: Iterable[Record], audit: Audit) -> Iterator[Record]:
    for record in records:
        audit.expected_end += 1
        yield record
