import pytest

from streamminer.errors import InputError

HEADER = "Receipt No,Item,Qty\n"
ROWS = "7,bread,1\n8,tea,2\n7,milk,1\n9,jam,1\n"
BASKETS = ["bread+milk", "tea", "jam"]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        "TRANSACTION_ID,sku,quantity\n" + ROWS,
        (HEADER + ROWS).replace(",", ";"),
        (HEADER + ROWS).replace(",", ", "),
        (HEADER + ROWS).replace("\n", ",\r\n"),
        (HEADER + ROWS).replace("\n", "\r"),
        (HEADER + ROWS).replace("\n", "\n\n,,\n"),
        f'Sales, "May\'s", final\nExported:,2026-06-01\n\n{HEADER}{ROWS}',
        f"{HEADER},,pieces\n{ROWS}Total,,five\n",
        f"{HEADER}{ROWS},Total,5\n",
        f"{HEADER}{ROWS}{HEADER}9,jam,1\n",
        f"{HEADER}{ROWS} 7 ,BREAD ,1\n",
    ],
)
def test_rows_are_put_together_by_receipt_however_the_file_was_saved(baskets, text):
    assert baskets(text) == BASKETS


def test_the_notes_say_what_was_chosen_and_left_out(read):
    assert read("Invoice,Description,StockCode,Qty\n1,Tea,5,1\n2,,,1\n3,Tea,5,-1\n").notes == [
        "One item a row: receipts by Invoice, items from StockCode, quantities from Qty."
        " To take items from another column, pass --item-column Description.",
        "Left out 1 row with no StockCode.",
        "Netted 1 row with a quantity of 0 or less.",
        "Left out 2 receipts with no item.",
        "Every basket has one item, so there can be no rule.",
    ]


def test_codes_stay_text(baskets):
    assert baskets("order_id,sku\n1,007\n1,7\n01,NA\n") == ["007+7", "NA"]


@pytest.mark.parametrize("coded_rows", [1, 500])
def test_names_are_taken_where_some_codes_are_missing(baskets, coded_rows):
    assert baskets("order_id,sku,item\n" + "1,A1,tea\n" * coded_rows + "1,,jam\n") == ["jam+tea"]


@pytest.mark.parametrize("returned", ["-2", "(2)", "2-", "−2", "-2.0", '"-2,0"', "-2 kg"])
def test_a_return_nets_within_its_receipt(baskets, returned):
    rows = f"1,tea,2\n1,jam,3\n1,tea,{returned}\n1,jam,{returned}\n2,jam,{returned}\n"
    assert baskets(HEADER + rows) == ["jam"]


def test_weights_that_cancel_out_are_no_purchase(baskets):
    assert baskets(HEADER + "1,ham,0.1\n1,ham,0.2\n1,ham,-0.3\n1,tea,\n") == ["tea"]


def test_a_decimal_mark_is_asked_for_only_where_it_changes_a_basket(baskets):
    text = HEADER + '1,tea,"1,200"\n1,jam,1\n'
    assert baskets(text) == ["jam+tea"]
    with pytest.raises(InputError, match=r"row 2 has '1,200' in Qty.*--decimal"):
        baskets(text + "1,tea,-2\n")
    assert baskets(text + "1,tea,-2\n", decimal="point") == ["jam+tea"]
    assert baskets(text + "1,tea,-2\n", decimal="comma") == ["jam"]


def test_a_customers_day_is_a_receipt_where_there_is_no_id(baskets):
    text = (
        "Member,Date,Item\n1,01-02-2015,tea\n2,01-02-2015,jam\n1,02-02-2015,ham\n1,01-02-2015,egg\n"
    )
    assert baskets(text) == ["egg+tea", "jam", "ham"]
    assert baskets(text, basket_column=["member"]) == ["egg+ham+tea", "jam"]


def test_an_id_used_again_by_another_store_or_on_another_day_is_another_receipt(baskets):
    text = (
        "store,receipt,time,item\n"
        "a,1,2026-01-05 23:58,tea\n,1,,egg\nb,1,2026-01-05 23:58,ham\n"
        "a,1,2026-01-06 00:03,jam\na,1,2026-01-06 09:00,oil\n"
    )
    assert baskets(text) == ["egg+jam+tea", "ham", "oil"]
    assert baskets(text, basket_column="receipt") == ["egg+ham+jam+oil+tea"]


def test_segments_are_each_receipts_first_value(read):
    text = "receipt,item,Store ID\n1,tea,\n1,jam,012\n2,tea,\n"
    assert read(text, segment_by="store").segments == ["012", ""]


@pytest.mark.parametrize("item", ['7" pizza', '"tea, green"', ' "tea, green"'])
def test_loose_quotes_are_read_as_a_spreadsheet_reads_them(baskets, item):
    filler = "1,jam,1\n" * 20_000
    assert baskets(f"{HEADER}{filler}2,{item},1\n3,ham,1\n") == ["jam", item.strip(' "'), "ham"]


def test_columns_go_by_number_where_there_is_no_header(baskets):
    text = "1,tea\n1,jam\n2,tea\n3,ham\n3,tea\n"
    with pytest.raises(InputError, match="--basket-column 1 --item-column 2"):
        baskets(text)
    assert baskets(text, basket_column="1", item_column="2") == ["jam+tea", "tea", "ham+tea"]


@pytest.mark.parametrize(("header", "rest"), [("order,item", ""), ("order,item,price", ",2")])
def test_a_stray_separator_far_down_is_refused_unless_it_ends_the_row(baskets, header, rest):
    text = f"{header}\n" + f"1,tea{rest}\n" * 300
    assert baskets(f"{text}2,jam{rest},\n") == ["tea", "jam"]
    with pytest.raises(InputError, match="row 302 has"):
        baskets(f"{text}2,tea, green{rest}\n")


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (
            "Bon,Ware\n1,tea\n1,jam\n",
            {},
            "no item column; pass --item-column with one of: Bon, Ware",
        ),
        ("id,what\n1,tea\n1,jam\n", {}, "no item column"),
        ("Bon,Item\n1,tea\n1,jam\n", {}, "no receipt column; pass --basket-column"),
        (HEADER + ROWS, {"item_column": "SKU"}, "no column SKU; pass --item-column with one of"),
        (HEADER + ROWS + "9,tea, green,1\n", {}, "row 6 has 4 cells, and the header has 3"),
        (HEADER + ROWS + "9,tea,few\n", {}, "row 6 has 'few' in Qty, which is not a number"),
        (HEADER + ROWS + ",tea,1\n", {}, "row 6 has an item but no Receipt No"),
        (HEADER, {}, "holds no baskets"),
    ],
)
def test_a_refusal_names_the_file_the_place_and_the_cure(read, text, settings, message):
    with pytest.raises(InputError, match=rf"sales\.csv.*{message}"):
        read(text, **settings)


def test_a_plain_id_that_repeats_is_the_receipt(baskets):
    assert baskets("id,item\n1,tea\n1,jam\n2,tea\n") == ["jam+tea", "tea"]
    with pytest.raises(InputError, match="no receipt column"):
        baskets("id,item\n7,tea\n8,jam\n7,tea\n")


def test_rows_sorted_by_a_name_with_a_comma_are_not_lists(baskets):
    rows = (f'{at},"{item}"\n' for item in ("apples, red", "jam", "tea") for at in range(250))
    assert baskets("receipt,item\n" + "".join(rows)) == ["apples, red+jam+tea"] * 250


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Customer,Invoice No#,Item\nann,1,tea\nann,2,jam\n", ["tea", "jam"]),
        ("Order ID #,Store ID#,Item ID#\n1,north,tea\n1,south,jam\n", ["tea", "jam"]),
        ("Check #,Item,Qty #\n1,tea,1\n1,jam,1\n1,jam,-1\n", ["tea"]),
    ],
)
def test_a_number_sign_stands_for_that_word_or_for_nothing(baskets, text, expected):
    assert baskets(text) == expected


def test_a_refunded_quantity_is_not_the_quantity_sold(baskets):
    assert baskets("Order,Item,Quantity Refund\n1,tea,0\n1,jam,0\n") == ["jam+tea"]


@pytest.mark.parametrize(
    ("header", "numbers", "expected"),
    [
        ("Item #", (1, 2, 3), "bun+jam+tea"),
        ("Item #", (1.0, 2.0, 3.0), "bun+jam+tea"),
        ("Item No", (1, 3, 4), "bun+jam+tea"),
        ("Item No", (1, 50, 70), "1+50+70"),
        ("product_id", (1, 2, 3), "1+2+3"),
    ],
)
def test_only_an_item_number_can_be_a_place_on_the_receipt(baskets, header, numbers, expected):
    text = "Order,{},Item Name\n7,{},tea\n7,{},jam\n7,{},bun\n".format(header, *numbers)
    assert baskets(text) == [expected]


def test_rows_with_no_customer_do_not_join_the_customer_above(baskets):
    text = "Customer,Item\nann,tea\n,beer\nbob,jam\n,wine\n"
    assert baskets(text, basket_column="Customer") == ["tea", "jam"]
    assert baskets(text.replace("Customer", "Bill"), basket_column="Bill") == [
        "beer+tea",
        "jam+wine",
    ]


def test_merged_cells_may_run_over_a_page(baskets):
    pages = "1,tea\n,jam\n2,bun\n", ",egg\n3,oil\n", ",rye\n"
    text = "".join(f"Receipt,Item\n{page}" for page in pages)
    assert baskets(text) == ["jam+tea", "bun+egg", "oil+rye"]


def test_a_late_item_with_no_code_is_kept_under_merged_cells(baskets):
    rows = "".join(f"{order},A1,tea\n,A2,jam\n" for order in range(3_000))
    assert baskets(f"Order,SKU,Item Name\n{rows}9999,A1,tea\n,,cake\n")[-1] == "cake+tea"


def test_a_row_of_totals_does_not_make_names_fuller_than_codes(baskets):
    rows = "".join(f"{order},A1,tea\n,A2,jam\n" for order in range(3_000))
    assert baskets(f"Order,SKU,Item Name\n{rows},,Total\n")[-1] == "A1+A2"
