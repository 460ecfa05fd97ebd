import json

from rich.console import Console

from streamminer.cli.feeding import demo_script
from streamminer.cli.replaying import LocalPipeline
from streamminer.cli.showing import Commentary
from streamminer.pipeline.state.status import read_status
from streamminer.ports import ALL, Record
from streamminer.settings import Settings
from streamminer.sources.message_files import Script


def rule(left, right, lift):
    measures = {"count": 50, "confidence": 0.5, "lift": lift}
    value = {"segment": ALL, "antecedent": [left], "consequent": [right], **measures}
    return Record(left.encode(), json.dumps(value).encode())


def test_the_commentary_tells_the_best_rule_that_came_and_that_went():
    commentary, console = Commentary(), Console(record=True, width=80)
    status = {"segment": ALL, "window_end": "2017-03-04T00:00:00Z", "baskets": 1200, "rules": 2}
    commentary("status", [Record(b"all", json.dumps(status).encode())])
    commentary("rules", [rule("TEA", "MILK", 2), rule("CAKE MIX", "[FROSTING]", 9)])
    assert [line.plain for line in commentary.news()] == [
        "2017-03-04  + cake mix => [frosting]  lift 9.0, and 1 more"
    ]
    commentary("rules", [Record(b"TEA", None), rule("CAKE MIX", "[FROSTING]", 8)])
    assert [line.plain for line in commentary.news()] == ["2017-03-04  - tea => milk  lift 2.0"]
    console.print(commentary.board(0.5, "http://here"))
    board = console.export_text()
    assert "1,200 baskets" in board
    assert "cake mix => [frosting]" in board
    assert "tea" not in board


def test_feeding_the_demo_twice_counts_each_receipt_once():
    year = demo_script()
    twice = Script(year.records[:100] * 2, year.times_us[[*range(100), *[99] * 100]])
    pipeline = LocalPipeline(Settings(), lambda *_: None)
    for done in pipeline.replay.run(twice):
        pipeline.drop_input(done)
    assert len(year.records) == 155_848
    assert read_status(pipeline.store, ALL, 0)["messages"] == {"basket": 100, "repeat": 100}
