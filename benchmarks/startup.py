"""Whole processes: `--help`, `mine` beside an mlxtend script, and the first run's compiling."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import answers
from benchmarks.rows import Figure, Row, Skipped
from benchmarks.timing import best, isolated, timed

STREAMMINER = Path(sys.executable).with_name("streamminer")

_MLXTEND = sys.executable, "-m", "benchmarks.mlxtend_script"
_SUPPORT, _CONFIDENCE = "0.001", "0.5"


def run(quick):
    from benchmarks import data  # Not at the top: a command's peak counts its launcher's memory.

    runs = 1 if quick else 3
    usage = isolated(_time, "streamminer", [STREAMMINER, "--help"], 3 * runs)
    yield Row("`streamminer --help`", "s", usage, max_value=0.3)
    if groceries := data.path("groceries"):
        ours = isolated(_time, "streamminer", _mine(groceries), 1 + runs)
        script = [*_MLXTEND, groceries, _SUPPORT, _CONFIDENCE]
        scripts = [
            isolated(_time, f"mlxtend {algorithm}", [*script, algorithm], runs)
            for algorithm in ("fpgrowth", "apriori")
        ]
        answers.check_figures("groceries", ours, *scripts)
        yield Row("`streamminer mine` on groceries, 0.1%", "s", ours, best(scripts), 2)
    else:
        yield Skipped("`streamminer mine` on groceries", data.NO_DATASETS)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sales.jsonl")
        lines = [
            json.dumps({"id": number, "ts": 1_700_000_000 + 60 * number, "items": items})
            for number, items in enumerate(data.load("Journey categories")[:3_000])
        ]
        file.write_text("\n".join(lines))
        for command in ["mine"] if quick else ["mine", "replay"]:
            arguments = [STREAMMINER, command, file, "--min-count", "30", "-o", f"{folder}/out.csv"]
            first = isolated(_time, "streamminer", arguments, 1, f"{folder}/{command}")
            yield Row(f"first `streamminer {command}`, compiling", "s", first, max_value=20)


def _mine(file):
    thresholds = "--min-support", _SUPPORT, "--min-confidence", _CONFIDENCE
    return [STREAMMINER, "mine", file, *thresholds, "--format", "jsonl"]


def _time(name, command, runs, cache=None):
    variables = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    times = []
    for _ in range(runs):
        seconds, done = timed(lambda: subprocess.run(command, env=variables, capture_output=True))
        if done.returncode:
            raise RuntimeError(f"{name} failed: {done.stderr.decode()}")
        times.append(seconds)
    rules = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
    answer = answers.of_rules(
        (rule["antecedent"], rule["consequent"], rule["count"]) for rule in rules
    )
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1.024e-3
    return Figure(name, min(times), peak_mb, answer)
