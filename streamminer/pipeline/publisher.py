"""Committing a generation of a miner's segments, in an order that any crash leaves repairable."""

import secrets
from itertools import chain, groupby

import msgspec

from streamminer.pipeline.records import read_inherited
from streamminer.pipeline.rejected import publish_rejections
from streamminer.pipeline.segment import Moment, SegmentMiner
from streamminer.pipeline.tenure import Tenure
from streamminer.pipeline.webhook import Webhook
from streamminer.pipeline.writer import NO_GENERATION, DeposedError, SegmentWriter
from streamminer.ports import ALL, Broker, Record, Store
from streamminer.settings import Settings


class Publisher:
    """Whenever it is unsure what was sent, it takes the topics over anew."""

    def __init__(self, broker: Broker, store: Store, settings: Settings) -> None:
        self._broker, self._store, self._settings = broker, store, settings
        self._webhook = Webhook(settings.drift_webhook) if settings.drift_webhook else None
        self._repair_request: str | None = None
        self._sent: list[SegmentWriter] = []

    def publish(self, tenure: Tenure, now_us: int) -> None:
        """Publish what is due in a tenure's segments, or raise ``DeposedError``."""
        follower = tenure.follower
        try:
            self._check_store(tenure)
            inherited = {} if tenure.miners else read_inherited(self._broker, self._settings)
            tenure.start_miners(inherited)
            moment = Moment(now_us, follower.window.span_us, follower.lag, follower.position)
            self._commit(tenure, moment)
        except BaseException:
            tenure.miners.clear()  # Only a takeover can tell what reached the topic.
            raise

    def check_sent(self) -> None:
        """Ask the owners to send everything again, if this miner has published out of turn."""
        if any(writer.is_deposed() for writer in self._sent):
            self._store.record_facts({"repair_request": secrets.token_hex(8)})
        self._sent = []

    def close(self) -> None:
        """Give the webhook a moment for what it still holds."""
        if self._webhook:
            self._webhook.close()

    def _commit(self, tenure: Tenure, moment: Moment) -> None:
        # 1. Kafka acknowledges what the window refused. After a crash, that is sent again.
        self._report_rejections(tenure)
        # 2. Redis takes counts, drift's state and position as one, unless this miner is deposed.
        written = {segment: segment.refresh(moment) for segment in tenure.miners.values()}
        due = {segment: outbox for segment, outbox in written.items() if outbox}
        self._sent += [segment.writer for segment in due]
        # 3. Rules and alerts, then the status that ends their generation. A crash before or within
        #    this step leaves the topics behind Redis, and the next takeover puts them right.
        rules = chain.from_iterable(outbox.rules for outbox in due.values())
        self._broker.publish(self._settings.topic("rules"), rules)
        for segment in written:
            self._send_alerts(segment)
        self._broker.publish(self._settings.topic("status"), [each.status for each in due.values()])
        # 4. A miner that was paused may have sent these after its successor's.
        self.check_sent()

    def _send_alerts(self, segment: SegmentMiner) -> None:
        """Empty a stored outbox. After a crash before the write, its alerts are sent again."""
        if not (alerts := segment.past.monitor.outbox):
            return
        records = (Record(each.id.encode(), msgspec.json.encode(each.as_dict())) for each in alerts)
        self._broker.publish(self._settings.topic("drift"), records)
        for alert in alerts:
            if self._webhook and not alert.backfill:
                self._webhook.send(alert)
        segment.past.monitor.acknowledge(len(alerts))
        segment.writer.write(NO_GENERATION, segment.past.changes())

    def _check_store(self, tenure: Tenure) -> None:
        """Notice, even on a quiet feed, a request for repair and a store that has gone back."""
        request = self._store.facts().get("repair_request")
        if request != self._repair_request:
            self._repair_request = request
            tenure.miners.clear()
        if tenure.miners and next(iter(tenure.miners.values())).writer.is_deposed():
            raise DeposedError

    def _report_rejections(self, tenure: Tenure) -> None:
        rejections = sorted(tenure.follower.rejections) if ALL in tenure.miners else []
        topic = self._settings.topic("transactions")
        values = [
            value
            for partition, group in groupby(rejections, lambda rejection: rejection.partition)
            for value in self._broker.look_up(topic, partition, [each.offset for each in group])
        ]
        publish_rejections(self._broker, self._settings, rejections, values)
        tenure.follower.rejections.clear()
