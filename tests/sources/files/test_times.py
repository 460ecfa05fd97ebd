import pytest

from streamminer.errors import InputError
from streamminer.times import to_iso


@pytest.fixture
def times(read):
    def times(*values, header="time", **settings):
        rows = "".join(f"{at};tea;{value}\n" for at, value in enumerate(values))
        receipts = read(f"receipt;item;{header}\n{rows}", times=True, **settings)
        return list(map(to_iso, receipts.times_us))

    return times


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-01-31 18:00",
        "2024-01-31T19:00:00+01:00",
        "2024-01-31 13:00:00 -0500",
        "2024-01-31 18:00:00 UTC",
        "2024/1/31 18:00",
        "31.01.2024 18:00",
        "1/31/24 6:00 PM",
        "31-Jan-24 18:00",
        "Wed, January 31st, 2024 6:00 pm",
        "45322.75",
        "20240131180000",
        "1706724000",
        "1706724000000",
    ],
)
def test_every_spelling_gives_the_same_time(times, spelling):
    assert times(spelling) == ["2024-01-31T18:00:00Z"]


@pytest.mark.parametrize("settings", [{}, {"time_column": "Date"}, {"time_column": "Time"}])
def test_a_date_and_a_time_of_day_are_joined(times, settings):
    assert times("9:05;2024-01-31", header="Time;Date", **settings) == ["2024-01-31T09:05:00Z"]


def test_only_times_that_name_no_zone_are_local(times):
    assert times(
        "2024-07-01 12:00", "2024-07-01 12:00Z", "1719835200", timezone="Europe/Paris"
    ) == [
        "2024-07-01T10:00:00Z",
        "2024-07-01T12:00:00Z",
        "2024-07-01T12:00:00Z",
    ]


def test_one_later_day_settles_the_order_for_the_whole_file(times):
    assert times("01-02-2015", "13-02-2015")[0] == "2015-02-01T00:00:00Z"
    assert times("01-02-2015", "02-13-2015")[0] == "2015-01-02T00:00:00Z"


def test_an_open_order_is_asked_for(times):
    with pytest.raises(InputError, match=r"row 3 has '01-02-2015'.*--date-order"):
        times("02-02-2015", "01-02-2015")
    assert times("01-02-2015", date_order="mdy") == ["2015-01-02T00:00:00Z"]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("02-14-2015", "row 4 has '02-14-2015'"),
        ("soon", "row 4 has 'soon'"),
        ("", "row 4 has no time"),
    ],
)
def test_a_time_that_cannot_be_read_is_refused(times, last, message):
    with pytest.raises(InputError, match=message):
        times("13-02-2015", "14-02-2015", last)


def test_times_that_are_not_needed_cannot_fail(read):
    receipts = read("receipt,item,date\n1,tea,01-02-2015\n1,jam,yesterday\n")
    assert list(receipts.baskets) == [("jam", "tea")]
    assert receipts.times_us is None


def test_a_receipt_has_its_earliest_time(read):
    text = "receipt,item,ts\n1,tea,2024-01-31 09:02\n1,jam,2024-01-31 09:00\n1,ham,\n"
    assert list(map(to_iso, read(text, times=True).times_us)) == ["2024-01-31T09:00:00Z"]


def test_a_padded_table_can_have_times(read):
    receipts = read("date,item1,item2\n2024-01-31,tea,jam\n\n2024-02-01,tea,\n", times=True)
    assert list(receipts.baskets) == [("jam", "tea"), ("tea",)]
    assert [to_iso(each)[:10] for each in receipts.times_us] == ["2024-01-31", "2024-02-01"]
