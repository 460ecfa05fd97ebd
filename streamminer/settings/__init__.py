"""One typed model of settings, for Python keywords, flags, variables and ``streamminer.toml``."""

from streamminer.settings.drift import DriftSettings
from streamminer.settings.feed import FeedSettings
from streamminer.settings.files import FileSettings
from streamminer.settings.filters import FilterSettings
from streamminer.settings.loading import load, parse
from streamminer.settings.model import (
    HttpSettings,
    ItemSettings,
    MiningSettings,
    PublishSettings,
    ServerSettings,
    Settings,
    WindowSettings,
)

__all__ = [
    "DriftSettings",
    "FeedSettings",
    "FileSettings",
    "FilterSettings",
    "HttpSettings",
    "ItemSettings",
    "MiningSettings",
    "PublishSettings",
    "ServerSettings",
    "Settings",
    "WindowSettings",
    "load",
    "parse",
]
