"""A table of products, read as a catalog."""

from collections import defaultdict

from streamminer.baskets import clean_item
from streamminer.catalog import Catalog, spelling_key
from streamminer.errors import InputError
from streamminer.settings import ItemSettings
from streamminer.sources.files.headers import named, with_role
from streamminer.sources.files.reading import naming, open_table
from streamminer.sources.files.tables import Column, Table


def read_catalog(path: str, settings: ItemSettings) -> Catalog:
    """Read each product's name, and its categories at the levels that are mined."""
    with naming(path):
        return _catalog(open_table(path), settings)


def _catalog(table: Table, settings: ItemSettings) -> Catalog:
    if len(table.names) < 2:
        raise InputError("has one column; a catalog has the item, then its name or categories")
    level = named(table.names, settings.level, "--level") if settings.level else None
    also = sorted({named(table.names, each, "--also-level") for each in settings.also_level})
    code = next((at for at in with_role(table.names, "code") if at not in (level, *also)), 0)
    name = next((at for at in with_role(table.names, "name") if at != code), None)
    wanted = sorted({at for at in (code, name, level, *also) if at is not None})
    cells: dict[int | None, list[str]] = dict(
        zip(wanted, map(_cells, table.columns(wanted)), strict=True)
    )
    codes = cells[code]
    cells[None] = [""] * len(codes)

    def classes(column: int | None) -> dict[str, str]:
        firsts = _by_item(codes, cells[column])
        for row, (item, each) in enumerate(zip(codes, cells[column], strict=True), table.first_row):
            if column is not None and item and each and firsts[item] != each:
                second = table.names[column].lower()
                raise InputError(f"row {row:,} puts {item[:40]!r} in a second {second}")
        return firsts

    categories, groups = classes(level), defaultdict[str, tuple[str, ...]](tuple)
    for at in also:
        for item, category in classes(at).items():
            groups[item] += (f"{table.names[at]}={category}",)
    names, levels = _by_item(codes, cells[name]), frozenset(categories.values())
    return Catalog(names, categories, levels, dict(groups), _overlaps(groups, categories))


def _overlaps(
    groups: dict[str, tuple[str, ...]], categories: dict[str, str]
) -> dict[str, set[str]]:
    overlaps = defaultdict[str, set[str]](set)
    for item, its_groups in groups.items():
        for counted in (categories.get(item, item), *its_groups):
            overlaps[counted].update(its_groups)
    return dict(overlaps)


def _cells(column: Column) -> list[str]:
    values = [*(str(clean_item(text)) for text in column.texts()), ""]
    return [values[code] for code in column.codes.tolist()]


def _by_item(items: list[str], values: list[str]) -> dict[str, str]:
    """Key each item's first value by the item as written, and by its ``spelling_key``."""
    pairs = [pair for pair in zip(items, values, strict=True) if all(pair)][::-1]
    return {spelling_key(item): value for item, value in pairs} | dict(pairs)
