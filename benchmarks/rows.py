"""What a suite reports, and its form as a Markdown table."""

from typing import NamedTuple

HEADER = ["Work", "streamminer", "Beside", "Theirs", "Ratio", "Target", "Peak MB, ours / theirs"]


class Figure(NamedTuple):
    """One contender's result. ``answer`` holds what ``check_agreement`` compares."""

    name: str
    value: float
    peak_mb: float | None = None
    answer: dict | None = None


class Row(NamedTuple):
    """Our figure beside another. More is better in a unit that ends in ``/s``, else less."""

    work: str
    unit: str
    ours: Figure
    theirs: Figure | None = None
    min_ratio: float | None = None
    max_value: float | None = None

    @property
    def ratio(self):
        """How many times better our figure is."""
        ratio = self.ours.value / self.theirs.value
        return ratio if self.unit.endswith("/s") else 1 / ratio

    def cells(self):
        ours, theirs = self.ours, self.theirs
        beside = ["", "", ""]
        if theirs:
            beside = [theirs.name, self._amount(theirs.value), f"{_number(self.ratio)}×"]
        peaks = " / ".join(
            f"{each.peak_mb:,.0f}" for each in (ours, theirs) if each and each.peak_mb
        )
        return [self.work, self._amount(ours.value), *beside, self._target(), peaks]

    def _target(self):
        if self.min_ratio:
            text, met = f"≥ {round(self.min_ratio, 2):g}×", self.ratio >= self.min_ratio
        elif self.max_value:
            text, met = f"≤ {self._amount(self.max_value)}", self.ours.value <= self.max_value
        else:
            return ""
        return text if met else f"{text}, **missed**"

    def _amount(self, value):
        if self.unit == "s" and value < 1:
            return f"{_number(1000 * value)} ms"
        return f"{_number(value)} {self.unit}"


class Skipped(NamedTuple):
    """A row that could not be measured."""

    work: str
    reason: str

    def cells(self):
        return [self.work, f"skipped: {self.reason}", *[""] * (len(HEADER) - 2)]


def table(rows):
    """Lay rows out in aligned columns, leaving out those that are empty."""
    lines = [HEADER, *(row.cells() for row in rows)]
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    columns = [[title, "---", *cells] for title, *cells in columns]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def _number(value):
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"
