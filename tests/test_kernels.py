import importlib
import subprocess
import sys

import pytest

import streamminer
from streamminer import kernels

KERNEL = """
from streamminer.kernels import kernel
from streamminer.trial_subroutine import step

@kernel
def run():
    return step()
"""
SUBROUTINE = """
from streamminer.kernels import subroutine
from streamminer.trial_constant import STEP

@subroutine
def step():
    return STEP
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Gives a kernel, as a new process would import it, that inlines a constant two files away."""
    monkeypatch.setattr(streamminer, "__path__", [*streamminer.__path__, str(tmp_path)])

    def install(step):
        files = {"kernel": KERNEL, "subroutine": SUBROUTINE, "constant": f"STEP = {step}"}
        for name, text in files.items():
            (tmp_path / f"trial_{name}.py").write_text(text)
            sys.modules.pop(f"streamminer.trial_{name}", None)
        kernels._sources.cache_clear()
        kernels._text.cache_clear()
        importlib.invalidate_caches()
        return importlib.import_module("streamminer.trial_kernel").run

    return install


def test_a_kernel_is_compiled_again_only_when_something_in_it_has_changed(install):
    outcomes = [(run(), len(run.stats.cache_hits)) for run in map(install, [1, 1, 20])]
    assert outcomes == [(1, 0), (1, 1), (20, 0)]


def test_a_full_disk_does_not_stop_a_kernel(install, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(kernels.IndexDataCacheFile, "save", refuse)
    kernels._say_once.cache_clear()
    assert install(3)() == 3
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_a_thread_that_outlives_the_main_one_can_still_share_out_work():
    program = """
import threading
from streamminer.kernels import in_parallel
def late():
    threading.main_thread().join()
    print(in_parallel(abs, [-1, -2]))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1, 2]\n"
