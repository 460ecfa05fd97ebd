"""The settings, in groups by what they govern."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from streamminer.errors import InputError
from streamminer.settings.drift import DriftSettings
from streamminer.settings.files import FileSettings
from streamminer.settings.filters import FilterSettings
from streamminer.settings.http import HttpSettings
from streamminer.settings.kafka import KafkaSettings
from streamminer.settings.process import ProcessSettings
from streamminer.settings.redis import RedisSettings
from streamminer.settings.values import Positive, Ratio, Share, Start, WindowSize, about
from streamminer.times import Duration

_CONFIDENCE = Share.parse("0.3")
_REPUBLISH_CHANGE = Ratio.parse("5%")
_WINDOW = WindowSize.parse("28d")
_REFRESH = Duration.parse("1s")
_RERUN = Duration.parse("5m")
_START = Start.parse("earliest")
_TOPIC_NAME = Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*\Z", max_length=200)


@dataclass(frozen=True, kw_only=True)
class MiningSettings:
    """Which itemsets are frequent, and which rules are strong."""

    min_support: Annotated[
        Share | None,
        about("The share of baskets that a rule must be in (0.01, 1%), or auto to pick one."),
    ] = None
    min_count: Annotated[Positive | None, about("The same, as a number of baskets.")] = None
    min_confidence: Annotated[
        Share, about("The share of baskets with the antecedent that must hold the consequent.")
    ] = _CONFIDENCE
    min_lift: Annotated[Ratio | None, about("The lowest lift of a rule.")] = None
    max_length: Annotated[Positive | None, about("The most items in an itemset.")] = None
    max_consequent: Annotated[Positive | None, about("The most items on a rule's right side.")] = (
        None
    )
    algorithm: Annotated[
        Literal["auto", "apriori", "fpgrowth"], about("How to mine; all give the same answer.")
    ] = "auto"
    max_itemsets: Annotated[Positive, about("The budget of frequent itemsets.")] = 5_000_000
    max_rules: Annotated[Positive, about("The budget of strong rules.")] = 10_000_000

    def __post_init__(self) -> None:
        if self.min_support and self.min_count:
            raise InputError("set min_support or min_count, not both")
        if self.min_support == 0:
            raise InputError("min_support must be above 0; for every itemset, set min_count to 1")


@dataclass(frozen=True, kw_only=True)
class WindowSettings(MiningSettings):
    """Which baskets count."""

    window: Annotated[
        WindowSize, about("A length of event time (7d, 90m), or a number of baskets.")
    ] = _WINDOW
    rerun: Annotated[
        Duration, about("A changed window is mined from scratch this often. Segments take turns.")
    ] = _RERUN


@dataclass(frozen=True, kw_only=True)
class ItemSettings:
    """Which items count, and as what."""

    ignore: Annotated[
        tuple[str, ...], about("An item to leave out, or a pattern with * and ?. Repeatable.")
    ] = ()
    catalog: Annotated[
        str | None, about("A table with a row for each item: its code, name and categories.")
    ] = None
    level: Annotated[str | None, about("A column of the catalog to mine instead of the item.")] = (
        None
    )
    also_level: Annotated[
        tuple[str, ...], about("A column of the catalog to mine beside the item. Repeatable.")
    ] = ()


@dataclass(frozen=True, kw_only=True)
class ServerSettings(RedisSettings, KafkaSettings):
    """Where a pipeline lives."""

    name: Annotated[
        str, _TOPIC_NAME, about("The prefix of this pipeline's topics and Redis keys.")
    ] = "pos"
    input_topic: Annotated[
        Annotated[str, _TOPIC_NAME] | None,
        about("The topic of receipts, if it is not NAME.transactions."),
    ] = None

    def topic(self, role: str) -> str:
        """Name one of the pipeline's topics, such as ``rules``."""
        return (role == "transactions" and self.input_topic) or f"{self.name}.{role}"


@dataclass(frozen=True, kw_only=True)
class PublishSettings:
    """What is sent, and how often."""

    refresh: Annotated[
        Duration,
        about("How often counts and rules are brought up to date. A miner caps it at 30s."),
    ] = _REFRESH
    republish_change: Annotated[
        Ratio, about("Send a rule again once a measure has moved by more than this, relatively.")
    ] = _REPUBLISH_CHANGE
    max_published: Annotated[
        Positive,
        about(
            "The budget of itemsets, and of rules, that a segment publishes. A store with under "
            "50,000 baskets in its window gets a share, of at least 10,000."
        ),
    ] = 500_000
    rules_encoding: Annotated[
        Literal["json", "msgpack"], about("The encoding of values on the rules topic.")
    ] = "json"
    rejected_payload: Annotated[
        bool, about("Copy a rejected message's bytes to the rejected topic.")
    ] = True


@dataclass(frozen=True, kw_only=True)
class Settings(
    FilterSettings,
    ProcessSettings,
    HttpSettings,
    ServerSettings,
    DriftSettings,
    PublishSettings,
    FileSettings,
    ItemSettings,
    WindowSettings,
):
    """Every setting."""

    start_from: Annotated[
        Start, about("Where a new pipeline starts: earliest, latest, or a time.")
    ] = _START
    max_lead: Annotated[
        Positive, about("Ingest waits while Redis holds this many messages that no miner has read.")
    ] = 4_000_000
