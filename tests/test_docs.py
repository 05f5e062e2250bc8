import re
from pathlib import Path

import pytest
from helpers import python

ROOT = Path(__file__).parents[1]
PAGES = sorted(page for pattern in ("*.md", "docs/*.md", "spec/*.md", "plugins/*/*.md") for page in ROOT.glob(pattern))


def examples(page):
    """Blocks marked `py` are sketches, and are not run."""
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    done = python(examples(page), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


def test_no_link_is_broken():
    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links
    for page, path, anchor in links:
        assert (target := page.parent / path if path else page).exists(), (page, path)
        assert not anchor or anchor in anchors(target), (page, anchor)


def test_the_matrix_is_up_to_date():
    assert python((ROOT / "docs/matrix.py").read_text()).stdout == (ROOT / "docs/matrix.md").read_text()
