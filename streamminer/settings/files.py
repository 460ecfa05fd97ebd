"""Settings for reading files and data frames."""

from dataclasses import dataclass
from typing import Annotated, Literal

from streamminer.settings.feed import FeedSettings
from streamminer.settings.values import about

Shape = Literal["baskets", "numbered", "items", "onehot", "attributes"]


@dataclass(frozen=True, kw_only=True)
class FileSettings(FeedSettings):
    """How a table becomes baskets. Whatever is left unset is recognised from the table."""

    basket_column: Annotated[
        tuple[str, ...], about("The column that tells receipts apart. Repeatable.")
    ] = ()
    item_column: Annotated[str | None, about("The column of items.")] = None
    time_column: Annotated[str | None, about("The column of times.")] = None
    quantity_column: Annotated[
        str | None, about("The column of quantities, which net within a receipt.")
    ] = None
    shape: Annotated[
        Shape | None,
        about("What a row is: a basket, one after its number, an item, 0/1 marks or attributes."),
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, about("The order of day, month and year in dates.")
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, about("The decimal mark of numbers such as 1,500.")
    ] = None
    separator: Annotated[str | None, about("The character between cells, or tab, or space.")] = None
    encoding: Annotated[str | None, about("The encoding of a text file, such as cp1251.")] = None
    sheet: Annotated[str | None, about("The name of a workbook's sheet.")] = None
    keep_case: Annotated[bool, about("Count Milk and MILK as two items.")] = False
