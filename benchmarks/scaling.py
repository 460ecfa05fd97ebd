"""Cold mining against the number of baskets, and a refresh against the size of the window."""

from benchmarks import data, itemsets, slides
from benchmarks.rows import Figure, Row
from benchmarks.timing import isolated

_STEP = 1_000
_NOISE = 1.2


def run(quick):
    least, *larger = (25_000, 50_000, 100_000) if quick else (100_000, 1_000_000, 10_000_000)
    stream = data.resampled(larger[-1] + slides.SLIDES * _STEP)

    def cold(size):
        return isolated(itemsets.mine, data.Job.of(stream[:size], slides.SUPPORT))

    def slide(size):
        return isolated(slides.slide, stream[: size + slides.SLIDES * _STEP], size, _STEP)

    base = cold(least)
    for size in larger:
        linear = Figure(
            f"{size // least} × the time of {data.short(least)}", base.value * size / least
        )
        yield Row(f"`frequent_itemsets` of {data.short(size)} baskets", "s", cold(size), linear, 1)
    base = slide(least)._replace(name=f"a window of {data.short(least)}")
    for size in larger:
        work = f"slide of {_STEP:,} baskets, window of {data.short(size)}"
        yield Row(work, "s", slide(size), base, 1 / _NOISE)
