import base64
import io
import json
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamminer.errors import InputError, UnavailableError
from streamminer.settings import FeedSettings
from tests.sources.feed.feeds import NOW_US, TS_US, accepted, batch, decode, decoder, rejection


def record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": listed}


def receipt(entry):
    time = {"type": "long", "logicalType": "timestamp-millis"}
    return record("Sale", id=["null", "string"], ts=time, items={"type": "array", "items": entry})


AMOUNT = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
ENTRY = record("Entry", id="string", quantity=AMOUNT)
PAGES = {
    "/schemas/ids/1": {"schema": json.dumps(receipt(ENTRY))},
    "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/3": {"schema": "", "schemaType": "PROTOBUF"},
    "/schemas/ids/4": {
        "schema": json.dumps(receipt("shop.Entry")),
        "references": [{"name": "shop.Entry", "subject": "shop/entry", "version": 1}],
    },
    "/subjects/shop%2Fentry/versions/1": {"schema": json.dumps(ENTRY)},
    "/schemas/ids/5": {"schema": json.dumps(record("Chain", rest=["null", "Chain"]))},
    "/schemas/ids/6": {"schema": '{"type": "nonsense"}'},
}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.headers["Authorization"] != f"Basic {base64.b64encode(b'till:s@cret').decode()}":
            status, body = 401, {"error_code": 401}
        elif self.server.fault:
            status, body = self.server.fault, {}
        elif self.path in PAGES:
            status, body = 200, PAGES[self.path]
        else:
            status, body = 404, {"error_code": 40403}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.url = f"http://till:s%40cret@127.0.0.1:{server.server_port}/"
        server.asked, server.fault = [], None
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4) + payload


def avro_sale(schema_id=1):
    items = [{"id": "tea", "quantity": Decimal("1.50")}, {"id": "jam", "quantity": Decimal(-1)}]
    payload = io.BytesIO()
    sale = {"id": "r1", "ts": TS_US // 1000, "items": items}
    fastavro.schemaless_writer(payload, receipt(ENTRY), sale)
    return framed(schema_id, payload.getvalue())


def test_avro_and_json_schema_give_what_plain_json_does(server):
    plain = {"id": "r1", "ts": TS_US, "items": ["tea"]}
    sent = [plain, avro_sale(), avro_sale(4), framed(2, json.dumps(plain).encode())]
    messages = accepted(*sent, schema_registry=server.url)
    assert list(messages.baskets) == [("tea",)] * 4
    assert len(set(messages.fields[["ts_us", "receipt"]].tolist())) == 1


def test_a_schema_is_fetched_once_and_a_missing_one_once_a_batch(server):
    server.asked.clear()
    reader = decoder(schema_registry=server.url)
    for _ in range(2):
        reader.decode(batch(*[avro_sale(), avro_sale(9)] * 3), NOW_US)
    assert server.asked == ["/schemas/ids/1", "/schemas/ids/9", "/schemas/ids/9"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (avro_sale(9), "9, is not in the Schema Registry"),
        (avro_sale(3), "neither Avro nor JSON"),
        (avro_sale(5), "recursive"),
        (avro_sale(6), "not valid Avro"),
        (avro_sale()[:-3], "does not fit"),
        (avro_sale() + b"!", "does not fit"),
        (b"\0\0", "too short"),
    ],
)
def test_a_message_that_its_schema_cannot_read_is_rejected(server, value, words):
    assert words in rejection(value, schema_registry=server.url).explanation


@given(st.lists(st.tuples(st.integers(5, 30), st.binary(max_size=10)), max_size=10))
def test_damaged_avro_spares_a_sound_message(server, damages):
    sale = avro_sale()
    damaged = [sale[:at] + junk + sale[at + 1 :] for at, junk in damages]
    assert next(iter(decode(sale, *damaged, schema_registry=server.url).messages.baskets)) == (
        "tea",
    )


@pytest.mark.parametrize("status", [200, 404, 429, 503])
def test_an_outage_rejects_nothing_and_the_batch_can_be_tried_again(server, monkeypatch, status):
    reader = decoder(schema_registry=server.url)
    monkeypatch.setattr(server, "fault", status)
    with pytest.raises(UnavailableError):
        reader.decode(batch(avro_sale()), NOW_US)
    monkeypatch.undo()
    assert len(reader.decode(batch(avro_sale()), NOW_US).messages) == 1


def test_no_error_shows_the_password(server):
    with HTTPServer(("127.0.0.1", 0), Registry) as stopped:
        away = f"http://till:cret@127.0.0.1:{stopped.server_port}"
    for url in (server.url.replace("s%40", "wrong"), away, "till:cret@127.0.0.1", f"{away}x"):
        with pytest.raises((InputError, UnavailableError)) as raised:
            decode(avro_sale(), schema_registry=url)
        assert "cret" not in f"{raised.value} {FeedSettings(schema_registry=url)}"


def test_a_password_with_a_bare_slash_is_not_taken_for_a_path():
    with pytest.raises(InputError, match="percent-encoded"):
        decoder(schema_registry="http://127.0.0.1:1/cret@127.0.0.1")
