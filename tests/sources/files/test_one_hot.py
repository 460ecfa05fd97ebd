import pytest

from streamminer.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "jam,tea,ham\n1,1,0\n0,0,0\n0,1,1\n",
        "Sales\n\njam,tea,ham\n1,1,0\n\n0,0,0\n,,\n0,1,1\n",
        "jam;tea;ham\nTRUE;True;false\nFALSE;FALSE;FALSE\nfalse;true;true\n",
        "jam,tea,ham\nt,t,?\n?,?,?\n?,t,t\n",
        "jam,tea,ham\nx,x,\n,,\n\n,x,x\n",
        ",jam,tea,ham\n0,1,1,0\n1,0,0,0\n2,0,1,1\n",
        "who,jam,tea,ham\nann,1,1,0\nbob,0,0,0\ncy,0,1,1\nTotal,1,2,1\n",
        "jam,tea,ham,Invoice\n1,1,0,A\n0,0,0,B\n0,1,1,C\n",
    ],
)
def test_rows_count_as_given_whatever_the_marks(baskets, text):
    assert baskets(text) == ["jam+tea", "", "ham+tea"]


def test_items_may_sound_like_labels(read):
    receipts = read("Tickets,Date,Card\n1,1,0\n1,0,1\n0,1,1\n", times=True)
    assert list(receipts.baskets) == [("Date", "Tickets"), ("Card", "Tickets"), ("Card", "Date")]


def test_quantities_are_marks_once_the_shape_is_given(baskets):
    text = "jam,tea,ham\n2,0,0\n0,0,3\n0,1,0\n"
    with pytest.raises(InputError, match="--shape onehot"):
        baskets(text)
    assert baskets(text, shape="onehot") == ["jam", "ham", "tea"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jam,tea\n" + "1,0\n" * 300 + "1,maybe\n", "row 302 has 'maybe' in tea"),
        ("1,0,1\n0,0,1\n", "no header that names their items"),
        ("jam,tea,ham\nkg,kg,kg\n1,0,0\n0,0,1\n0,1,1\n", "--shape onehot"),
    ],
)
def test_a_flawed_table_is_not_taken_for_baskets_of_zeros_and_ones(baskets, text, message):
    with pytest.raises(InputError, match=message):
        baskets(text)
