import pytest

from streamminer.errors import InputError

BASKETS = ["bread+milk", "tea", "bread+jam+tea", "milk+tea"]
RAGGED = "bread,milk\ntea\nbread,jam,tea\nmilk,tea\n"
NUMBERED = "1,bread,milk\n2,tea\n3,bread,jam,tea\n4,milk,tea\n"


@pytest.mark.parametrize(
    "text",
    [
        RAGGED,
        RAGGED.replace(",", ";"),
        RAGGED.replace(",", "\t"),
        RAGGED.replace(",", " , "),
        RAGGED.replace("\n", "\r"),
        RAGGED.replace("\n", "\r\n\r\n"),
        f"Sales of May\n\n{RAGGED}",
        f"sep=;\n{RAGGED.replace(',', ';')}",
        f"Item 1,Item 2,Item 3\n{RAGGED}",
        f"0,1,2\n{RAGGED}",
        f"items\n{RAGGED}",
        "bread,milk,\ntea,,\n,,\nbread,jam,tea\nmilk,tea,milk\n",
        '"bread,milk"\ntea\n"bread,jam,tea"\n"milk,tea"\n',
        NUMBERED,
        f"TID,Items\n{NUMBERED}",
        f",0,1,2\n{NUMBERED}",
        "T100,bread,milk\nT200,tea\nT300,bread,jam,tea\nT400,milk,tea\n",
        "Item(s),Item 1,Item 2,Item 3\n2,bread,milk,\n1,tea,,\n3,bread,jam,tea\n2,milk,tea,\n",
        'id,items\n1,"bread, milk"\n2,tea\n3,"bread, jam, tea"\n4,"milk, tea"\n',
        "order,products\n1,bread|milk\n2,tea\n3,bread|jam|tea\n4,milk|tea\n",
        'items\n"{bread,milk}"\n{tea}\n"{bread,jam,tea}"\n"{milk,tea}"\n',
        "id;items\n1;['bread', 'milk']\n2;['tea']\n3;['bread','jam','tea']\n4;['milk','tea']\n",
    ],
)
def test_every_way_to_write_one_basket_a_line_gives_the_same_baskets(baskets, text):
    assert baskets(text) == BASKETS


def test_item_codes_stay_text(baskets):
    assert baskets("007,7,NA\n7,null\n007\n") == ["007+7+NA", "7+null", "007"]


def test_spellings_count_as_the_commonest_unless_case_is_kept(read, baskets):
    text = "MILK,tea\nMilk\nMilk,milk\n"
    assert baskets(text) == ["Milk+tea", "Milk", "Milk"]
    assert "--keep-case" in read(text).notes[-1]
    assert baskets(text, keep_case=True) == ["MILK+tea", "Milk", "Milk+milk"]


@pytest.mark.parametrize("text", ["1 2 3 \r\n2 3 \r\n3\r\n", "# made up\n1  2 3\n% too\n2 3\n3\n"])
def test_fimi_text_is_parted_at_spaces(baskets, text):
    assert baskets(text, "sales.txt") == ["1+2+3", "2+3", "3"]


@pytest.mark.parametrize("separator", " ,")
def test_spmf_headers_name_the_items(baskets, separator):
    text = "@CONVERTED_FROM_TEXT\n@ITEM=1=green tea\n@ITEM=2=jam\n" + "2 1\n1 3\n".replace(
        " ", separator
    )
    assert baskets(text, "sales.txt") == ["green tea+jam", "3+green tea"]


def test_many_lines_settle_that_numbers_count_them(baskets):
    assert baskets("".join(f"{row},5,7\n" for row in range(1, 12))) == ["5+7"] * 11


def test_a_few_numbers_that_count_up_need_the_shape(baskets):
    text = "1,5,7\n2,5\n3,7\n"
    with pytest.raises(InputError, match="--shape numbered or --shape baskets"):
        baskets(text)
    assert baskets(text, shape="numbered") == ["5+7", "5", "7"]
    assert baskets(text, shape="baskets") == ["1+5+7", "2+5", "3+7"]


def test_words_with_only_spaces_between_them_need_the_separator(baskets):
    with pytest.raises(InputError, match="--separator space"):
        baskets("green tea\njam\n", "sales.txt")
    assert baskets("green tea\njam\n", "sales.txt", separator="space") == ["green+tea", "jam"]
    assert baskets("green tea\njam\n") == ["green tea", "jam"]


def test_items_that_sound_like_headers_are_items(baskets):
    assert baskets("date,card\ncard,tea\ndate\n") == ["card+date", "card+tea", "date"]


def test_a_quote_left_open_does_not_swallow_the_file(baskets):
    with pytest.raises(InputError, match="line 2 has a quote that is not closed"):
        baskets('jam,tea\nmilk,"bread\ntea,jam\n')


@pytest.mark.parametrize(
    "text",
    [
        "item1,item2\nitem1,item2,item3\nitem2\n",
        "item1,item2,item3\nitem2,item4\n",
        "product3,product9\nproduct1,product2\n",
        "sku7\nsku1,sku2\n",
        "bread,jam,tea\nitem1,item2\nitem3\n",
    ],
)
def test_items_that_are_spelled_like_headers_are_items(baskets, text):
    assert baskets(text) == text.replace(",", "+").split()


@pytest.mark.parametrize(
    "text",
    [
        "Item 1,Item 2\nSKU7,SKU8\nSKU9,\n",
        "order,sku1,sku2\n1,SKU7,SKU8\n2,SKU9\n",
        "order,items\n1,SKU7,SKU8\n2,SKU9\n",
    ],
)
def test_a_header_may_stand_above_such_items(baskets, text):
    assert baskets(text) == ["SKU7+SKU8", "SKU9"]


def test_comments_at_the_top_are_left_out_with_a_note(read):
    assert "Left out 1 line of comment at the top." in read("# 1 blend,tea\ntea,jam\n").notes


@pytest.mark.parametrize("ending", ["\n", "\r"])
@pytest.mark.parametrize("lines_above", [300, 301, 310])
def test_the_limit_on_a_line_holds_anywhere(baskets, monkeypatch, ending, lines_above):
    monkeypatch.setattr("streamminer.sources.files.text.MAX_LINE_BYTES", 100)
    above = f"a,b{ending}" * lines_above
    assert baskets(f"{above}{'c' * 100}{ending}a")[-2] == "c" * 100
    with pytest.raises(InputError, match=f"limit of 100 bytes, from byte {len(above):,}"):
        baskets(f"{above}{'c' * 101}{ending}a")
