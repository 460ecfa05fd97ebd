"""The manual holds together."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted(
    page for part in ("*.md", "docs/*.md", "services/**/*.md") for page in ROOT.glob(part)
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^) ]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_links_every_page_of_the_manual():
    assert {file for file, _ in links(ROOT / "README.md")} >= set(ROOT.glob("docs/*.md"))


def test_the_architecture_names_modules_that_exist():
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", prose(ROOT / "docs/architecture.md")))
    paths = [ROOT / "streamminer" / name for name in named - {"streamminer/"}]
    assert paths
    assert [path for path in paths if not path.exists()] == []
