"""The generated parts of docs/benchmarks.md, and the plot that is drawn from its tables."""

import os
import platform
import re
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"

_PEERS = ("rusket", "PyFIM", "Quix")
_PLOTTED = ("slides", "itemsets", "rules", "throughput")


def write(suite, table):
    """Put a suite's table between its markers, and draw the plot again."""
    text = PAGE.read_text(encoding="utf-8")
    for name, content in ((suite, table), ("hardware", _hardware())):
        block = _block(name, text)
        text = f"{text[: block.start(1)]}{content}\n{text[block.end(1) :]}"
    PAGE.write_text(text, encoding="utf-8")
    if bars := [bar for name in _PLOTTED for bar in _bars(_block(name, text)[1])]:
        _plot(*zip(*bars, strict=True))


def _block(name, text):
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    if not (block := re.search(f"{start}\n(.*?){end}", text, re.DOTALL)):
        raise SystemExit(f"{PAGE} needs the lines {start} and {end}")
    return block


def _hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory_gb:.0f} GB of memory, Linux, Python {platform.python_version()}."
    )


def _bars(table):
    """Give the label, ratio and target of each row that has a target beside a peer."""
    lines = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
    for row in (dict(zip(lines[0], line, strict=True)) for line in lines[2:]):
        if row.get("Target") and row["Beside"].startswith(_PEERS):
            ratio, target = (
                float(re.search(r"([\d.,]+)×", row[column])[1].replace(",", ""))
                for column in ("Ratio", "Target")
            )
            yield row["Work"].replace("`", ""), ratio, target


def _plot(labels, ratios, targets):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.2 + 0.28 * len(labels)), layout="constrained")
    axes, places = figure.subplots(), range(len(labels))
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.6, color="#3b7ea1")
    axes.plot(targets, places, "|", color="#e08a00", markersize=13, mew=2, label="target")
    for place, ratio, target in zip(places, ratios, targets, strict=True):
        text = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×"
        axes.text(1.08 * max(ratio, target), place, text, va="center", fontsize=9)
    axes.set(xscale="log", xlim=(0.9 * min(1, *ratios), 2 * max(*ratios, *targets)))
    axes.set(xlabel="Times as fast as the fastest peer", ylim=(len(labels) - 0.5, -0.5))
    axes.set_yticks(places, labels, fontsize=9)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter("{x:,g}×")
    axes.xaxis.set_minor_formatter("")
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(loc="outside upper right", frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=120)
