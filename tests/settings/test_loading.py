import re
import traceback
from fractions import Fraction
from pathlib import Path

import pytest

from streamminer.errors import InputError
from streamminer.settings import Settings, load

FILE = Path("streamminer.toml")
SECRETS = "kafka_password", "kafka_key_password", "redis_password", "api_token"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(toml="", flags=None, defaults=None, **variables):
    FILE.write_text(toml, encoding="utf-8")
    prefixed = {f"STREAMMINER_{name}": value for name, value in variables.items()}
    return Settings(**load(flags or {}, prefixed, None, defaults or {}))


def test_each_source_wins_over_the_one_before():
    names = "name", "host", "sheet", "item_column"
    toml = "\n".join(f'{name} = "file"' for name in names[1:])
    defaults = dict.fromkeys(names, "default")
    settings = loaded(toml, {"item_column": "flag"}, defaults, SHEET="variable", ITEM_COLUMN="x")
    assert [getattr(settings, name) for name in names] == ["default", "file", "variable", "flag"]


def test_support_and_count_replace_each_other():
    settings = loaded("min_count = 5", MIN_SUPPORT="28%")
    assert (settings.min_support, settings.min_count) == (Fraction(7, 25), None)
    settings = loaded("min_count = 5", {"min_support": "auto"})
    assert (settings.min_support, settings.min_count) == (None, None)


def test_a_file_saved_on_windows_is_read_and_an_empty_variable_is_unset():
    assert str(loaded('\ufeffwindow = "7d"\r\n', WINDOW="").window) == "7d"


def test_a_repeatable_setting_takes_one_value_or_several():
    assert loaded('ignore = ["bag", 4011]').ignore == ("bag", "4011")
    assert loaded(IGNORE='["bag", "postage"]').ignore == ("bag", "postage")
    assert loaded(IGNORE="bag, large").ignore == ("bag, large",)


@pytest.mark.parametrize("text", ["none", "auto", "null", "007", "1e5", " two words ", '["a"]'])
@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_is_taken_as_it_was_typed(name, text):
    for sources in {"flags": {name: text}}, {name.upper(): text}, {"toml": f"{name} = '{text}'"}:
        assert getattr(loaded(**sources), name) == text


def test_digits_alone_need_no_quotes():
    assert loaded("redis_password = 123456").redis_password == "123456"


def test_no_repr_shows_a_secret():
    settings = loaded(
        flags=dict.fromkeys(SECRETS, "hunter2"),
        REDIS="redis://:hunter2@host",
        DRIFT_WEBHOOK="https://host/hunter2",
        SCHEMA_REGISTRY="https://user:hunter2@host",
    )
    assert "hunter2" not in repr([settings, settings.drift_webhook])


@pytest.mark.parametrize(
    "line",
    [
        "redis_password = hunter2",
        'redis_password = "hunter2',
        'redis_password = ["hunter2"]',
        'redis_pasword = "hunter2"',
        'kafka = {password = "hunter2"}',
        'drift_webhook = "host/hunter2"',
    ],
)
def test_a_mistake_is_refused_without_quoting_the_secret(line):
    with pytest.raises(InputError) as refusal:
        loaded(line)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"toml": "min-support = 0.1"}, "no setting min-support; did you mean min_support?"),
        ({"WINDW": "7d"}, "STREAMMINER_WINDW: there is no setting windw; did you mean window?"),
        ({"toml": "window = 7d"}, 'such as window = "7d"'),
        ({"toml": "port = true"}, "port in streamminer.toml: expected a whole number from 0 to"),
        ({"toml": "redis = 5"}, "redis in streamminer.toml: expected text"),
        ({"toml": "redis_password = 1.50"}, "in a file is in quotes"),
        ({"toml": "ignore = [1.5]"}, "expected text, or a list"),
        ({"CLIENT": "java"}, "STREAMMINER_CLIENT: expected one of confluent, kafka-python"),
        ({"KEEP_CASE": "maybe"}, "expected true or false"),
        ({"TIMEZONE": "Paris"}, "such as UTC or Europe/London"),
        ({"flags": {"max_length": "x"}}, "--max-length: expected a whole number from 1 to"),
        ({"flags": {"input_topic": "a b"}}, "--input-topic: expected up to 200 letters, digits"),
        ({"flags": {"where": ["lfit>2"]}}, "--where: there is no measure 'lfit'"),
    ],
)
def test_a_bad_setting_says_where_it_is_and_what_would_work(sources, message):
    with pytest.raises(InputError, match=re.escape(message)):
        loaded(**sources)
