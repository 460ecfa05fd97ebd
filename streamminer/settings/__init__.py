"""One typed model of settings, for Python keywords, flags, variables and ``streamminer.toml``."""

from streamminer.settings.drift import DriftSettings
from streamminer.settings.feed import FeedSettings
from streamminer.settings.files import FileSettings
from streamminer.settings.filters import FilterSettings
from streamminer.settings.http import HttpSettings
from streamminer.settings.kafka import KafkaSettings
from streamminer.settings.loading import load, parse
from streamminer.settings.model import (
    ItemSettings,
    MiningSettings,
    PublishSettings,
    ServerSettings,
    Settings,
    WindowSettings,
)
from streamminer.settings.process import ProcessSettings
from streamminer.settings.redis import RedisSettings

__all__ = [
    "DriftSettings",
    "FeedSettings",
    "FileSettings",
    "FilterSettings",
    "HttpSettings",
    "ItemSettings",
    "KafkaSettings",
    "MiningSettings",
    "ProcessSettings",
    "PublishSettings",
    "RedisSettings",
    "ServerSettings",
    "Settings",
    "WindowSettings",
    "load",
    "parse",
]
