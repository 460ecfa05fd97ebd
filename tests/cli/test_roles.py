"""The service's processes: how they start and end, what they log, and their health port."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from streamminer.ports import NoTopicError
from tests.servers import free_port, wait_until

TOKEN = "a-token-that-must-not-show"


class Service:
    """A command in a process group of its own, as a shell would start it."""

    def __init__(self, arguments, variables):
        self._port = variables["STREAMMINER_HEALTH_PORT"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "streamminer", *arguments],
            env=os.environ | variables,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    def get(self, path):
        try:
            return httpx.get(f"http://127.0.0.1:{self._port}{path}", trust_env=False)
        except httpx.TransportError:
            assert self.process.poll() is None, self.end()
            return httpx.Response(502)

    def wait_for(self, path):
        wait_until(lambda: self.get(path).is_success, 180, path)

    def members(self):
        """Give the command line of each of the group's live processes, by its id."""
        table = subprocess.check_output(["ps", "-Aww", "-o", "pgid=,pid=,stat=,args="], text=True)
        rows = (row.split(None, 3) for row in table.splitlines())
        ours = (row for row in rows if int(row[0]) == self.process.pid and "Z" not in row[2])
        return {int(pid): command for _, pid, _, command in ours}

    def workers(self):
        return [pid for pid, command in self.members().items() if "spawn_main" in command]

    def end(self):
        """Wait until no process is left, and give the exit code and the log."""
        _, log = self.process.communicate(timeout=60)
        wait_until(lambda: not self.members(), what="every process to end")
        return self.process.returncode, [json.loads(line) for line in log.splitlines()]


@pytest.fixture
def start(kafka_address, redis_url, name):
    started = []

    def start(*arguments, **settings):
        usual = {"kafka": kafka_address, "redis": redis_url, "name": name, "api_token": TOKEN}
        usual |= {"port": 0, "health_port": free_port(), "log_format": "json"}
        variables = {f"STREAMMINER_{k.upper()}": str(v) for k, v in (usual | settings).items()}
        started.append(Service(arguments, variables))
        return started[-1]

    yield start
    for each in started:
        if each.process.returncode is None or each.members():
            with suppress(ProcessLookupError):
                os.killpg(each.process.pid, signal.SIGKILL)
            each.process.communicate()


def test_run_answers_for_each_of_its_roles_and_stops_them_all(start, name):
    service = start("run", ingest_workers=2)
    service.wait_for("/readyz")
    metrics = service.get("/metrics").text
    for role in ("ingest-1", "ingest-2", "miner", "api"):
        assert f'streamminer_role_ready{{role="{role}"}} 1.0' in metrics
    assert (service.get("/healthz").text, service.get("/v1/rules").status_code) == ("ok\n", 404)
    assert len(service.workers()) == 2
    assert TOKEN not in str(service.members())
    service.process.terminate()
    code, log = service.end()
    assert (code, log[-1]["message"]) == (0, "Stopped.")
    assert log[-1].items() >= {"level": "info", "role": "run", "pipeline": name}.items()


def test_a_role_without_its_redis_is_alive_and_not_ready(start):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        service = start("ingest", redis=f"redis://127.0.0.1:{deaf.getsockname()[1]}")
        service.wait_for("/healthz")
        wait_until(lambda: 'errors_total{role="ingest"} 0.0' not in service.get("/metrics").text)
        assert service.get("/readyz").text == "ingest is not ready\n"
        assert service.get("/healthz").is_success
        service.process.terminate()
        code, log = service.end()
    assert code == 0
    assert [each["role"] for each in log if each["level"] == "warning"] == ["ingest"]


def test_ctrl_c_is_clean_even_while_the_children_start(start):
    service = start("ingest", ingest_workers=2)
    service.wait_for("/healthz")
    os.killpg(service.process.pid, signal.SIGINT)
    code, log = service.end()
    assert (code, {each["level"] for each in log}) == (0, {"info"})


def test_no_child_outlives_a_killed_parent(start):
    service = start("ingest", ingest_workers=2)
    service.wait_for("/healthz")
    assert len(service.workers()) == 2
    service.process.kill()
    assert service.end()[0] == -signal.SIGKILL


def test_a_killed_child_stops_the_rest(start):
    service = start("ingest", ingest_workers=2)
    service.wait_for("/healthz")
    os.kill(service.workers()[0], signal.SIGKILL)
    code, log = service.end()
    assert (code, log[-1]["level"]) == (1, "critical")
    assert log[-1]["message"].endswith("ended with SIGKILL")


def test_a_childs_error_is_the_commands(start):
    code, log = start("run", mapping='{"items": "a[["}').end()
    assert code == 2
    assert log[-1]["message"].startswith("mapping: items:")


def test_a_childs_error_reads_as_it_was_raised():
    error = pickle.loads(pickle.dumps(NoTopicError("orders", " on Kafka")))
    assert (str(error), error.topic) == ("the topic orders does not exist on Kafka", "orders")


def test_a_health_port_in_use_is_named(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, log = start("miner", health_port=taken.getsockname()[1]).end()
    assert code == 2
    assert log[-1]["message"].endswith("pass another --health-port or --host")


def test_libraries_warnings_and_crashes_are_logged_as_json_too():
    script = """
import logging, threading, warnings
from streamminer.cli.logs import start_service_log
from streamminer.settings import Settings

start_service_log(Settings(log_format="json"), "miner")
logging.getLogger("library").warning("two\\nlines")
warnings.warn("old")
thread = threading.Thread(target=lambda: 1 / 0)
thread.start()
thread.join()
raise KeyError("lost")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    library, warning, thread, main = map(json.loads, done.stderr.splitlines())
    assert (library["logger"], library["message"]) == ("library", "two\nlines")
    assert "UserWarning: old" in warning["message"]
    assert thread["exception"].endswith("ZeroDivisionError: division by zero")
    assert (main["exception"].splitlines()[-1], done.returncode) == ("KeyError: 'lost'", 1)
