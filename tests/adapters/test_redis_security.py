"""TLS, passwords and the manual's least permissions, against real servers."""

import inspect
import logging
import re
import traceback
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from streamminer.adapters import connect_store
from streamminer.adapters.checks import ServerProbe
from streamminer.adapters.redis import RedisStore, scripts
from streamminer.client import Client
from streamminer.errors import InputError, StateError, UnavailableError
from streamminer.pipeline.state.status import read_status
from streamminer.settings import ServerSettings, Settings, parse
from tests.certificates import Authority
from tests.redis_servers import HOST, SERVICE, redis_node
from tests.servers import free_port, wait_until
from tests.web.shop import Shop

MANUAL = (Path(__file__).parents[2] / "docs" / "redis.md").read_text()


@pytest.fixture(autouse=True)
def no_secret_is_logged(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert "hunter2" not in " ".join(each.getMessage() for each in caplog.get_records("call"))


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


def tls_flags(authority, port, identity=None):
    cert_file, key_file, _ = identity or authority.server
    files = ("--tls-cert-file", cert_file, "--tls-key-file", key_file)
    return (*files, "--tls-ca-cert-file", authority.ca_file, "--tls-port", port)


@pytest.fixture(scope="module")
def tls_address(authority):
    port = free_port()
    with redis_node(*tls_flags(authority, port)):
        yield f"{HOST}:{port}"


def query(authority, identity=None):
    cert_file, key_file, _ = identity or authority.client
    return f"ssl_ca_certs={authority.ca_file}&ssl_certfile={cert_file}&ssl_keyfile={key_file}"


def works(url):
    with closing(RedisStore(url, "pos")) as store:
        return store.open_log(0, 7, 7).next == 7


def refusal(url, kind=StateError):
    with pytest.raises(kind) as error:
        works(url)
    assert "hunter2" not in "".join(traceback.format_exception(error.value, limit=0))
    return str(error.value)


def extra(setup):
    return re.search(rf"\| {setup} \| `(\+.*?)`", MANUAL)[1].replace("\\", "").split()


def add_users(node, *more):
    for line in re.findall("^ACL SETUSER .*", MANUAL, re.MULTILINE):
        node.client.execute_command(*line.replace("PASSWORD", "hunter2").split(), *more)


def lone_cluster_node(stack, *flags):
    cluster = ("--cluster-enabled", "yes", "--cluster-port", free_port())
    node = stack.enter_context(redis_node(*cluster, "--cluster-announce-ip", HOST, *flags))
    node.client.cluster("ADDSLOTSRANGE", 0, 16383)
    wait_until(lambda: node.client.cluster("INFO")["cluster_state"] == "ok")
    return node


def test_mutual_tls_works_with_a_key_that_has_a_password(authority, tls_address):
    locked = authority.issue("locked", key_password="hunter2")
    url = f"rediss://{tls_address}?{query(authority, locked)}"
    assert works(f"{url}&ssl_password=hunter2")
    assert "ssl_password" in refusal(url, InputError)
    assert "ssl_password" in refusal(f"{url}&ssl_password=hunter22", InputError)


@pytest.mark.parametrize("scheme", ["rediss", "rediss+cluster", "rediss+sentinel"])
def test_an_untrusted_server_is_refused(scheme, tls_address):
    path = f"/{SERVICE}" * scheme.endswith("sentinel")
    assert re.search("verify failed.*ssl_ca_certs", refusal(f"{scheme}://{tls_address}{path}"))


def test_a_certificate_for_another_host_is_refused(authority):
    port, other = free_port(), authority.issue("other", ["other.test"])
    with redis_node(*tls_flags(authority, port, other)):
        assert "mismatch" in refusal(f"rediss://{HOST}:{port}?{query(authority)}")


def test_a_missing_client_certificate_is_named(authority, tls_address):
    # Under TLS 1.3 the server's alert races with its closing the connection.
    url = f"rediss://{tls_address}?ssl_ca_certs={authority.ca_file}"
    assert "client certificate" in refusal(url, (StateError, UnavailableError))


def test_mistakes_about_tls_are_named(authority, tls_address, tmp_path):
    assert "rediss" in refusal(f"redis://{tls_address}", UnavailableError)
    assert "rediss" in refusal(f"redis+cluster://{tls_address}?{query(authority)}", InputError)
    missing = f"rediss://{tls_address}?ssl_ca_certs={tmp_path}/ca.pem"
    assert "ca.pem (No such file" in refusal(missing, InputError)


def test_sentinels_take_tls_and_a_login_of_their_own(authority):
    port, sentinel_port = free_port(), free_port()
    config = [
        f"sentinel monitor {SERVICE} {HOST} {port} 1",
        f"user finder on >hunter2s {' '.join(extra('the user on the sentinels'))}",
        "user default on >hunter2 +@all",
    ]
    with (
        redis_node(*tls_flags(authority, port), "--requirepass", "hunter2"),
        redis_node("--sentinel", *tls_flags(authority, sentinel_port), config=config),
    ):
        url = f"rediss+sentinel://:hunter2@{HOST}:{sentinel_port}/{SERVICE}?{query(authority)}"
        assert works(url)
        assert works(f"{url}&sentinel_username=finder&sentinel_password=hunter2s")
        assert "sentinel_password" in refusal(f"{url}&sentinel_username=finder")


def test_an_open_sentinel_leads_to_a_primary_with_users():
    with redis_node() as primary:
        add_users(primary)
        config = [f"sentinel monitor {SERVICE} {HOST} {primary.port} 1"]
        with redis_node("--sentinel", config=config) as sentinel:
            assert works(f"redis+sentinel://writer:hunter2@{sentinel.address}/{SERVICE}")


@pytest.mark.parametrize("cluster", [False, True], ids=["one server", "cluster over TLS"])
def test_the_least_permissions_run_a_pipeline(cluster, authority):
    with ExitStack() as stack:
        if cluster:
            port = free_port()
            node = lone_cluster_node(stack, *tls_flags(authority, port), "--tls-cluster", "yes")
            add_users(node, *extra("Cluster"))
            url = f"rediss+cluster://USER:hunter2@{HOST}:{port}?{query(authority)}"
        else:
            node = stack.enter_context(redis_node())
            add_users(node, *extra("a database other than 0"))
            url = f"redis://USER:hunter2@{node.address}/1"
        writing, reading = url.replace("USER", "writer"), url.replace("USER", "reader")
        writer = stack.enter_context(closing(RedisStore(writing, "pos")))
        reader = stack.enter_context(closing(RedisStore(reading, "pos")))

        with closing(Shop(writer, window=20, segment_by=None)) as shop:
            for basket in "soap rice", "eggs ham", "tea milk":  # The window turns over.
                shop.sell(*["salt"] * 10, *[basket] * 15)
        with Client(reading.replace(":hunter2", ""), redis_password="hunter2") as client:
            assert client.recommend(["tea"])["recommendations"][0]["item"] == "milk"
        assert read_status(reader, "all", 0)
        assert ServerProbe(ServerSettings(redis=writing)).redis()["aof_enabled"]
        writer.erase(1, ["all"])
        assert not reader.facts()
        denied = {each["object"] for each in node.client.acl_log()}
        assert denied <= {"client|setinfo", "client|maint_notifications"}

        with pytest.raises(StateError, match="ACL LOG"):
            reader.open_log(9, 0, 0)
        assert not writer.head(9)
        other = stack.enter_context(closing(RedisStore(writing, "pos2")))
        with pytest.raises(StateError, match=r"NOPERM.*ACL LOG"):
            other.facts()
        assert re.search("WRONGPASS.*redis_password", refusal(writing.replace("r2@", "r22@")))


def test_the_writer_is_allowed_exactly_the_commands_that_the_store_sends():
    source = inspect.getsource(scripts) + inspect.getsource(RedisStore)
    sent = {each.lower() for each in re.findall(r"""(?:call|apply)\(\s*['"]([A-Z]+)""", source)}
    allowed = re.findall(r"\+(\S+)", re.search("ACL SETUSER writer.*", MANUAL)[0])
    assert set(allowed) == sent | {"evalsha", "script|load", "info"}


def test_a_password_can_be_kept_out_of_the_url():
    password = "hunter2 /?#&%+@é"
    with redis_node("--requirepass", password) as node:
        assert re.search("NOAUTH.*redis_password", refusal(node.url))
        for url in node.url, f"redis://:old@{node.address}/0?socket_timeout=9":
            settings = parse(Settings, {"redis": url, "redis_password": password})
            with closing(connect_store(settings)) as store:
                assert store.facts() == {}
            assert ServerProbe(settings).redis()["role"] == "master"


def test_the_settings_show_no_password():
    settings = parse(Settings, {"redis": "redis://:hunter2@host", "redis_password": "hunter2"})
    assert "hunter2" not in repr(settings)


def test_a_server_that_quotes_the_login_back_shows_no_part_of_it():
    # Redis cuts its quotation short, so a long password is not there whole to be looked for.
    with redis_node("--rename-command", "HELLO", "", "--rename-command", "AUTH", "") as node:
        assert "unknown command" in refusal(f"redis://:{'hunter2' * 20}@{node.address}")
