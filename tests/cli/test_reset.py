import os
import pty
import subprocess
from contextlib import closing

import pytest

from streamminer.adapters import connect_broker
from streamminer.settings import Settings
from tests.cli.commands import ALL_RULES, COMMAND, SALES, call, records, saved, started
from tests.pipeline.rig import live
from tests.servers import wait_until


def answered(answer):
    """Run the command at a terminal."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, answer)
        return subprocess.run([*COMMAND, "reset"], stdin=terminal, capture_output=True, text=True)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_without_a_terminal_it_needs_yes():
    refused = call("reset", input="y\n")
    assert (refused.exit_code, "pass --yes" in refused.stderr) == (2, True)


@pytest.mark.usefixtures("servers")
def test_it_asks_and_then_removes_all_but_the_input(kafka_address, name):
    assert call("feed", saved("sales.csv", SALES)).exit_code == 0
    with started("run", *ALL_RULES) as service:
        wait_until(lambda: call("status").exit_code == 0 and records("rules"), what="rules")
        assert "stop its workers first" in call("reset", "--yes").stderr
        service.terminate()
        assert service.wait(30) == 0
    rules = records("rules")
    declined = answered(b"n\n")
    assert f"live rules on {name}.rules: {len(rules)}" in declined.stderr
    assert (declined.returncode, records("rules")) == (1, rules)

    assert answered(b"y\n").returncode == 0
    assert "not started" in call("status").stdout
    with closing(connect_broker(Settings(kafka=kafka_address))) as broker:
        assert live(broker.scan(f"{name}.rules")) == live(broker.scan(f"{name}.status")) == {}
        assert len(list(broker.scan(f"{name}.transactions"))) == 4
