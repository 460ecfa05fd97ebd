import gzip
import io
from datetime import UTC, datetime

import openpyxl
import polars as pl
import pytest

from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files import content, read_file, reading
from streamminer.sources.limits import MAX_BASKET_ITEMS, MAX_NAME_LENGTH, MAX_SEGMENTS
from streamminer.times import to_iso

TEXT = "receipt,item\n1,crème brûlée\n1,Käse £2\n2,tea\n"
BASKETS = ["Käse £2+crème brûlée", "tea"]
NOON = datetime(2024, 1, 31, 12, tzinfo=UTC)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("filler", [0, 30_000])
def test_the_usual_encodings_need_no_flag(baskets, encoding, filler):
    text = TEXT.replace("\n", "\n" + "0,jam\n" * filler, 1)
    assert baskets(text.encode(encoding))[-2:] == BASKETS


@pytest.mark.parametrize("text", ["☕,🍰,№5", "молоко,хлеб", "牛奶,面包", "µ,½,©,®,™", "É,È,À,Ü"])
def test_utf8_is_never_taken_for_something_else(baskets, text):
    assert baskets(text) == ["+".join(sorted(text.split(",")))]


def test_any_other_encoding_can_be_named(read, baskets):
    saved = "молоко,хлеб\n".encode("cp1251")
    assert "--encoding" in read(saved).notes[0]
    assert baskets(saved, encoding="cp1251") == ["молоко+хлеб"]


def test_gzip_is_known_by_its_bytes_even_on_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert list(map("+".join, read_file("-", FileSettings(), times=True).baskets)) == BASKETS


def test_a_large_file_is_read_in_place_whatever_its_name(baskets):
    rows = "".join(f"{row // 2},item {row % 7}\n" for row in range(400_000))
    found = baskets(f"receipt,item\n{rows}", "sales [*].csv")
    assert len(found) == 200_000
    assert found[-1] == "item 4+item 5"


def test_a_workbook_gives_what_its_csv_would(read):
    noon = NOON.replace(tzinfo=None)
    rows = [["May"], [], ["Receipt", "SKU", "Date"], [1, 4011, noon], [1, "007", noon]]
    receipts = read(workbook(notes=[["By Ann"]], sales=rows), "sales.xlsx", times=True)
    assert list(receipts.baskets) == [("007", "4011")]
    assert to_iso(receipts.times_us[0]) == "2024-01-31T12:00:00Z"
    assert receipts.notes[0] == "Read the sheet sales."


def test_two_likely_sheets_need_a_name(baskets):
    book = workbook(May=[["tea", "jam"]], June=[["ham"]])
    with pytest.raises(InputError, match="--sheet with one of: May, June"):
        baskets(book, "sales.xlsx")
    assert baskets(book, "sales.xlsx", sheet="june") == ["ham"]


def test_parquet_gives_what_its_csv_would(read):
    file = io.BytesIO()
    pl.DataFrame({"order_id": [1, 1], "sku": [7, 12], "ts": [NOON, NOON]}).write_parquet(file)
    receipts = read(file.getvalue(), "sales.parquet", times=True, timezone="Asia/Tokyo")
    assert list(receipts.baskets) == [("12", "7")]
    assert to_iso(receipts.times_us[0]) == "2024-01-31T12:00:00Z"


@pytest.mark.parametrize("name", ["sales.jsonl", "sales"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_messages_keep_their_line_numbers(read, name, encoding):
    file = read('{"items": ["é"]}\r\n\r\nnonsense\n["tea"]\n'.encode(encoding), name)
    assert file.lines == ['{"items": ["é"]}'.encode(), b"nonsense", b'{"items":["tea"]}']
    assert list(file.line_numbers) == [1, 3, 4]


def test_a_json_document_is_one_message_or_an_array_of_them(read):
    assert read('{\n"items": [1]\n}\n', "sales.json").lines == [b'{\n"items": [1]\n}']
    assert read('[{"items": [1]},\n [2]]', "sales.json").lines == [
        b'{"items": [1]}',
        b'{"items":[2]}',
    ]


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b"", "sales.csv", "is empty"),
        (b" \n\n", "sales.jsonl", "is empty"),
        (gzip.compress(TEXT.encode())[:-9], "sales.csv.gz", "damaged or cut short"),
        (b"PK\x03\x04junk", "sales.xlsx", "cannot be read as a workbook"),
        (b"PAR1junk", "sales.parquet", "cannot be read"),
        (bytes(range(256)), "sales.csv", "is not text"),
        ("tea," + "x" * (MAX_NAME_LENGTH + 1), "sales.csv", "characters in the name"),
        ("tea," + "x" * 200_000, "sales.csv", "a cell of over"),
        ("tea," * 3_000_000, "sales.csv", "a line of more than the limit"),
        (",".join(map(hex, range(MAX_BASKET_ITEMS + 1))), "sales.csv", "items in basket 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, data, name, message):
    with pytest.raises(InputError, match=message):
        read(data, name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.csv cannot be read: No such file"):
        read_file(tmp_path / "none.csv", FileSettings(), times=False)


def test_too_many_segments_are_refused(read):
    rows = "".join(f"{at},tea\n" for at in range(MAX_SEGMENTS + 1))
    with pytest.raises(InputError, match="5,001 segments"):
        read(f"receipt,item\n{rows}", segment_by="receipt")


def test_too_many_distinct_items_are_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_DISTINCT_ITEMS", 2)
    with pytest.raises(InputError, match="3 distinct items"):
        read(TEXT)


def test_a_file_that_unpacks_out_of_all_proportion_is_refused(read, monkeypatch):
    monkeypatch.setattr(content, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="limit of 1 MiB; unpack it"):
        read(gzip.compress(b"tea\n" * (1 << 20)))
