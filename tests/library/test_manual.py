"""Runs the manual's Python examples, beside the two inputs that they take for granted."""

import doctest
import re
from pathlib import Path

import pandas as pd
import pytest

import streamminer as sm

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["python.md", "rules.md", "recommendations.md"])
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text("diapers,beer\ntea,milk,jam\n" * 20)
    names = {"one_hot": pd.DataFrame({"tea": [True, True], "milk": [True, False]})}
    text = (DOCS / page).read_text("utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    for block in blocks:
        if block.startswith(">>>"):
            examples = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
            assert not doctest.DocTestRunner().run(examples).failed
        else:
            exec(compile(block, page, "exec"), names)


def test_every_name_that_the_package_offers_can_be_imported():
    names = {}
    exec("from streamminer import *", names)
    assert [names[name].__name__ for name in dir(sm)] == dir(sm) != []
