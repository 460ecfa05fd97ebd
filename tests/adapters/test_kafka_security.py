"""TLS, SASL and ACLs, on a real broker."""

import gc
import logging
import re
import socket
import socketserver
import threading
import time
import traceback
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from streamminer.adapters import connect_broker
from streamminer.adapters.checks import ServerProbe
from streamminer.adapters.kafka import config, endpoint, refusals
from streamminer.adapters.kafka.confluent import ConfluentMember, ConfluentSender
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.errors import InputError, StateError, UnavailableError
from streamminer.settings.loading import parse
from streamminer.settings.model import ServerSettings
from tests.adapters.members import CLIENTS, Member, keyless, numbers
from tests.certificates import Authority
from tests.integration.deployment import Deployment
from tests.kafka_servers import PASSWORD, PLAIN_PASSWORD, SESSION_MS, secure_kafka
from tests.servers import wait_until

# kafka-python leaves each socket that failed its handshake to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed <:ResourceWarning")

MANUAL = (Path(__file__).parents[2] / "docs" / "kafka.md").read_text()
WRONG = "not the password"
CA = {"ca_file": "ca.pem"}
CERT = CA | {"cert_file": "client.crt", "key_file": "client.key"}
LOCKED = CA | {"cert_file": "locked/client.pem", "key_file": "locked/client.pem"}
PLAIN = {"sasl": "PLAIN", "username": "client", "password": PLAIN_PASSWORD}
SCRAM = {"sasl": "SCRAM-SHA-256", "username": "client", "password": PASSWORD}
LEAST = CA | {"sasl": "SCRAM-SHA-512", "username": "least", "password": PASSWORD}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    Authority(folder / "other")
    (folder / "locked").mkdir()
    with secure_kafka(folder) as running:
        locked = running.authority.issue("locked", key_password=PASSWORD).key_and_cert_file
        locked.rename(folder / "locked" / "client.pem")
        running.allow("topic", "unused", "Write")  # Any Write gets a producer its id.
        yield running
    wait_until(lambda: not any(isinstance(each, threading.Timer) for each in threading.enumerate()))
    gc.collect()


@pytest.fixture(autouse=True)
def beside_the_certificates(kafka, monkeypatch):
    monkeypatch.chdir(kafka.authority.ca_file.parent)


def settings_for(kafka, listener, options, client="kafka-python"):
    values = {f"kafka_{key}": value for key, value in options.items()}
    return parse(ServerSettings, values | {"kafka": kafka.addresses[listener], "client": client})


def round_trip(settings, topic):
    with closing(connect_broker(settings)) as broker, closing(Member(broker, topic)) as member:
        broker.create(topic, partitions=1)
        broker.publish(topic, keyless([b"receipt"]))
        member.poll_until(lambda: member.values[0] == [b"receipt"])
        assert [record.value for record in broker.scan(topic)] == [b"receipt"]


def documented(pattern):
    rows = re.findall(rf"^\| {pattern} \|$", MANUAL, re.MULTILINE)
    assert rows
    return rows


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("listener", "options"),
    [
        ("mutual", CERT),
        ("sasl", CA | PLAIN),
        ("sasl", CA | SCRAM | {"sasl": "SCRAM-SHA-512", "username": "team=a,b"}),
        ("clear", SCRAM | {"tls": False}),
    ],
)
def test_each_way_of_signing_in_works(kafka, name, listener, options, client):
    round_trip(settings_for(kafka, listener, options, client), name)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_key_may_have_a_password(kafka, name, client):
    options = LOCKED | {"key_password": PASSWORD}
    round_trip(settings_for(kafka, "tls", options, client), name)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_systems_authorities_are_trusted(kafka, name, client, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    round_trip(settings_for(kafka, "tls", {"tls": True}, client), name)


@pytest.mark.parametrize("client", CLIENTS)
def test_work_goes_on_when_a_session_expires(kafka, name, client):
    settings = settings_for(kafka, "sasl", CA | SCRAM, client)
    with closing(connect_broker(settings)) as broker, closing(Member(broker, name)) as member:
        broker.create(name, partitions=1)
        member.catch_up()
        sent, expired = 0, time.monotonic() + 1.2 * SESSION_MS / 1000
        while time.monotonic() < expired:
            broker.publish(name, keyless(numbers(sent, sent := sent + 10)))
            member.poll()
        member.poll_until(lambda: member.values[0] == numbers(0, sent))
    assert member.resumed == [0]


@pytest.mark.parametrize(
    ("listener", "options", "cause"),
    [
        ("sasl", CA | PLAIN | {"password": WRONG}, "refused the password of client"),
        ("sasl", CA | SCRAM | {"password": WRONG}, "refused the password of client"),
        ("sasl", CA, "wants SASL: set kafka_sasl to .*PLAIN"),
        ("clear", PLAIN | {"tls": False}, "set kafka_sasl to SCRAM-SHA-256, with"),
        ("clear", SCRAM, "has no TLS on this port"),
        ("open", SCRAM | {"tls": False}, "takes no password"),
        ("tls", {}, "wants TLS on this port"),
        ("mutual", {}, "wants TLS on this port"),
        ("tls", {"tls": True}, "cannot be trusted .*issuer"),
        ("tls", {"ca_file": "other/ca.pem"}, "cannot be trusted .*issuer"),
        ("expired", CA, "cannot be trusted .*has expired"),
        ("elsewhere", CA, "cannot be trusted .*not valid for '127.0.0.1'"),
        ("mutual", CA, "wants a client certificate"),
        ("mutual", CA | {"cert_file": "expired.crt", "key_file": "expired.key"}, "wants a client"),
        ("mutual", CA | {"cert_file": "other/client.crt", "key_file": "other/client.key"}, "wants"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(
    kafka, listener, options, cause, monkeypatch, caplog, capfd
):
    monkeypatch.setattr(config, "CONNECT_TIMEOUT_MS", 200)
    caplog.set_level(logging.DEBUG)
    settings = settings_for(kafka, listener, options)
    with pytest.raises(StateError, match=cause) as raised:
        connect_broker(settings).describe("any")
    shown = [*traceback.format_exception(raised.value), caplog.text, *capfd.readouterr()]
    shown += [repr(settings), repr(config.admin(Endpoint(settings)))]
    assert not re.search(f"{WRONG}|{PASSWORD}|{PLAIN_PASSWORD}", "".join(shown))


def test_a_port_of_another_protocol_is_named(monkeypatch):
    class Greeter(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1024)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    monkeypatch.setattr(config, "CONNECT_TIMEOUT_MS", 200)
    with socketserver.TCPServer(("127.0.0.1", 0), Greeter) as web, ExitStack() as stack:
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        stack.callback(web.shutdown)
        with pytest.raises(StateError, match="does not speak Kafka's protocol"):
            connect_broker(ServerSettings(kafka=f"127.0.0.1:{web.server_address[1]}")).describe("a")


def test_a_broker_that_hangs_in_the_handshake_is_unavailable(monkeypatch):
    monkeypatch.setattr(config, "CONNECT_TIMEOUT_MS", 200)
    monkeypatch.setattr(endpoint, "HANDSHAKE_TIMEOUT_S", 0.2)
    monkeypatch.setattr(refusals, "_TIMEOUT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = ServerSettings(kafka=f"127.0.0.1:{silent.getsockname()[1]}", kafka_tls=True)
        with pytest.raises(UnavailableError, match="no broker answers"):
            connect_broker(settings).describe("any")


@pytest.mark.parametrize(
    ("listener", "options", "cause"),
    [("sasl", CA | SCRAM | {"password": WRONG}, "password"), ("elsewhere", CA, "not valid for")],
)
def test_confluent_checks_for_itself(kafka, name, listener, options, cause, monkeypatch, capfd):
    monkeypatch.setattr(config, "DELIVERY_TIMEOUT_MS", 500)
    where = Endpoint(settings_for(kafka, listener, options))
    with (
        closing(ConfluentMember(where, name, name, print)) as member,
        pytest.raises(StateError, match=cause),
    ):
        wait_until(lambda: member.read(0.05), 30)
    with closing(ConfluentSender(where)) as sender, pytest.raises(StateError, match=cause):
        sender.send(name, keyless([b"receipt"]))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cert_file": "client.crt"}, "set kafka_key_file too"),
        ({"key_file": "client.key"}, "set kafka_cert_file too"),
        ({"key_password": WRONG}, "set kafka_cert_file and kafka_key_file too"),
        ({"sasl": "PLAIN", "username": "client"}, "set kafka_password too"),
        ({"username": "client", "password": WRONG}, "set kafka_sasl too"),
        (CA | {"tls": False}, "kafka_tls is false, but"),
        ({"ca_file": "client.key"}, "holds no PEM certificate"),
        (CERT | {"key_file": WRONG}, "kafka_key_file names no file"),
        (CERT | {"key_file": "server.key"}, "not a PEM certificate and its key"),
        (LOCKED, "kafka_key_password does not open"),
        (LOCKED | {"key_password": WRONG}, "kafka_key_password does not open"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(kafka, options, cause):
    with pytest.raises(InputError, match=cause) as raised:
        connect_broker(settings_for(kafka, "tls", options))
    assert WRONG not in str(raised.value)


@pytest.mark.parametrize("client", CLIENTS)
def test_each_missing_permission_is_named(kafka, name, client):
    def denied(what):
        return pytest.raises(StateError, match=f"denies this user {what} {name}:")

    settings = settings_for(kafka, "sasl", LEAST, client)
    with closing(connect_broker(settings)) as broker:
        with denied("Describe on the topic"):
            ServerProbe(settings).topic(name)
        kafka.allow("topic", name, "Describe")
        with denied("Create on the topic"):
            broker.create(name, partitions=1)
        round_trip(settings_for(kafka, "open", {}), name)
        with denied("Write on the topic"):
            broker.publish(name, keyless([b"receipt"]))
        with denied("Read on the topic"):
            list(broker.scan(name))
        with closing(Member(broker, name)) as member, denied("Read on the group"):
            member.catch_up()
        kafka.allow("group", name, "Read")
        with closing(Member(broker, name)) as member, denied("Read on the topic"):
            member.catch_up()


@pytest.mark.parametrize(("client", "creates"), [("kafka-python", True), ("confluent", False)])
def test_the_documented_permissions_are_enough(kafka, redis_url, name, tmp_path, client, creates):
    for kind, role, operations in documented(r"(Topic|Group) \| `NAME\.(\w+)` \| (.+)"):
        extra = ["Create"] if creates and kind == "Topic" else []
        kafka.allow(kind, f"{name}.{role}", *operations.split(", "), *extra)
    with ExitStack() as stack:
        pipeline = Deployment(kafka.addresses["open"], redis_url, name, tmp_path, stack)
        for role, count, policy in (
            [] if creates else documented(r"`NAME\.(\w+)` \| (.+) \| `(.+)`")
        ):
            pipeline.create(
                role, int(count) if count.isdigit() else 2, **{"cleanup.policy": policy}
            )
        pipeline.settings |= {f"kafka_{key}": value for key, value in LEAST.items()}
        pipeline.settings |= {"kafka": kafka.addresses["sasl"], "client": client}
        pipeline.settings |= {"kafka_ca_file": kafka.authority.ca_file, "min_support": "0.5"}
        pipeline.start("run")
        pipeline.wait_for(lambda: pipeline.topic("control") in kafka.admin.list_topics(), "topics")
        baskets = [["bread", "milk"]] * 5
        pipeline.send([b"{", *({"id": str(n), "items": each} for n, each in enumerate(baskets))])
        pipeline.wait_for_window(len(baskets))
        assert pipeline.assert_holds(baskets)
        assert len(pipeline.records("rejected")) == 1
        assert PASSWORD not in pipeline.log()
