"""The same three sales, with a refund or a void, in the columns of each till's export."""

import pytest

EXPORTS = {
    "Square, items": """\
Date,Time,Category,Item,Qty,Price Point Name,SKU,Modifiers Applied,Transaction ID,Event Type
2026-03-02,09:00:00,Drinks,Latte,1.0,Large,,"Oat milk, Extra shot",aQ1,Payment
2026-03-02,09:00:00,Food,Scone,1.0,Regular,,,aQ1,Payment
2026-03-02,09:05:00,Drinks,Latte,2.0,Small,,,bQ2,Payment
2026-03-02,09:06:00,Food,Scone,-1.0,Regular,,,cQ3,Refund
2026-03-02,09:10:00,Drinks,Tea,1.0,Regular,,,dQ4,Payment
2026-03-02,09:10:00,Food,Scone,1.0,Regular,,,dQ4,Payment
""",
    "Square, transactions": """\
Date,Time,Total Collected,Transaction ID,Description,Event Type
2026-03-02,09:00:00,$6.00,aQ1,"Latte, Scone",Payment
2026-03-02,09:05:00,$7.00,bQ2,2 x Latte,Payment
2026-03-02,09:06:00,-$5.00,cQ3,"Soup, Scone",Refund
2026-03-02,09:10:00,$5.00,dQ4,"Tea, Scone x 3",Payment
""",
    "Toast": """\
Order Id,Order #,Order Date,Item Selection Id,Item Id,SKU,Menu Item,Qty,Void?
901,1,3/2/26 9:00 AM,71,401,,Latte,1.0,false
901,1,3/2/26 9:00 AM,72,402,,Scone,1.0,false
902,2,3/2/26 9:05 AM,73,401,,Latte,1.0,true
902,2,3/2/26 9:05 AM,74,401,,Latte,1.0,
902,2,3/2/26 9:05 AM,75,404,,Soup,1.0,true
903,3,3/2/26 9:10 AM,76,403,,Tea,1.0,false
903,3,3/2/26 9:10 AM,77,402,,Scone,1.0,false
""",
    "Shopify": """\
Name,Financial Status,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at,Receipt Number
#1001,paid,1,Latte,,,1-1
#1001,,1,Scone,,,
#1002,partially_refunded,2,Latte,,,1-2
#1003,pending,1,Soup,,2026-03-02 09:07:00 +0000,1-3
#1003,,1,Scone,,,
#1004,refunded,1,Soup,,,1-4
#1004,,1,Tea,,,
#1005,paid,1,Tea,,,1-5
#1005,,1,Scone,,,
""",
    "WooCommerce": """\
Order Number,Order Status,Order Date,Item #,SKU,Item Name,Quantity (- Refund),Item Cost
71,Completed,2026-03-02 09:00,1,,Latte,1,3.5
71,Completed,2026-03-02 09:00,2,,Scone,1,2.5
72,Completed,2026-03-02 09:05,1,,Latte,2,3.5
72,Completed,2026-03-02 09:05,2,,Soup,0,5
73,Cancelled,2026-03-02 09:06,1,,Soup,1,5
74,Processing,2026-03-02 09:10,1,,Tea,1,2.5
74,Processing,2026-03-02 09:10,2,403,Scone,1,2.5
""",
    "a report that prints each check's details once": """\
Check #,Date,Shop,Item,Qty
1,2026-03-02 09:00,north,Latte,1
,,,Scone,1
2,2026-03-02 09:05,south,Latte,2
,,,Soup,1
,,,Soup,-1
3,2026-03-02 09:10,north,Tea,1
,,,Scone,1
,,,Total,6
""",
    "Lightspeed": f"""\
Date,Receipt Number,Line Type,Quantity,Details,Status,Sku
2026-03-02 09:00,1,Sale,2,{"1 X Latte + " * 50}1 X Scone,CLOSED,
2026-03-02 09:00,1,Sale Line,1,Latte,CLOSED,401
2026-03-02 09:00,1,Sale Line,1,Scone,CLOSED,402
2026-03-02 09:00,1,Payment,,Cash,CLOSED,
2026-03-02 09:05,2,Sale Line,2,Latte,CLOSED,401
2026-03-02 09:06,3,Sale Line,1,Tea,VOIDED,403
2026-03-02 09:10,4,Sale Line,1,Tea,CLOSED,403
2026-03-02 09:10,4,Sale Line,1,Scone,CLOSED,402
""",
    "SumUp": """\
Date;Type;Transaction ID;Quantity;Description;SKU;Price (Gross)
2 Mar 2026 09:00;Sale;TA;1;Latte;;3,50
2 Mar 2026 09:00;Sale;TA;1;Scone;;2,50
2 Mar 2026 09:05;Sale;TB;2;Latte;;7,00
2 Mar 2026 09:05;Sale;TB;1;Tea;;2,50
2 Mar 2026 09:06;Refund;TB;1;Tea;;-2,50
2 Mar 2026 09:10;Sale;TC;1;Tea;;2,50
2 Mar 2026 09:10;Sale;TC;1;Scone;;2,50
""",
    "Zettle": """\
Period,March 2026

Date,Time,Receipt number,Staff,Name,Variant,Quantity,Final price (GBP),SKU
2026-03-02,09:00,1,Sam,Latte,Large,1,3.5,
2026-03-02,09:00,1,Sam,Scone,,1,2.5,
2026-03-02,09:05,2,Sam,Latte,Small,2,7,
2026-03-02,09:10,3,Sam,Tea,,1,2.5,
2026-03-02,09:10,3,Sam,Scone,,1,2.5,
Total,,,,,,6,18,
""",
    "a void that cancels the row above": """\
Receipt,Type,Item,Qty
1,SALE,Latte,1
1,SALE,Scone,1
2,SALE,Latte,2
2,SALE,Tea,1
2,VOID,Tea,-1
3,SALE,Tea,1
3,SALE,Scone,1
""",
    "no quantities": """\
Receipt,Item,Voided
1,Latte,
1,Scone,
2,Tea,x
2,Latte,
3,Tea,
3,Scone,
""",
}


@pytest.mark.parametrize("till", EXPORTS)
def test_an_export_gives_what_was_bought_by_name_with_no_flag(baskets, till):
    assert baskets(EXPORTS[till]) == ["Latte+Scone", "Latte", "Scone+Tea"]


def test_the_notes_say_which_column_marked_rows_as_no_purchase(read):
    assert "Going by Void?, took 2 rows as no purchase." in read(EXPORTS["Toast"]).notes


def test_a_count_that_belongs_to_a_name_stays(baskets):
    assert baskets('id,items\n1,"4 x 330ml cola, tea"\n2,"2 x tea, jam"\n') == [
        "4 x 330ml cola+tea",
        "jam+tea",
    ]


def test_an_order_that_is_not_paid_yet_has_the_time_of_its_creation(read):
    text = "Name,Paid at,Created at,Lineitem name\n#1,2026-03-02,2026-03-01,tea\n"
    assert "Times from Created at." in read(f"{text}#2,,2026-03-02,jam\n", times=True).notes
