import re
from pathlib import Path

from anyjob import kit


def test_every_public_name_loads():
    stub = set(re.findall(r"import (\w+) as \1", Path(kit.__file__).read_text()))
    assert stub == set(kit.__all__)
    assert all(getattr(kit, name) for name in stub)


def test_every_public_name_is_documented():
    page = (Path(__file__).parents[2] / "docs/adaptors.md").read_text()
    assert set(kit.__all__) <= set(re.findall(r"`(?:anyjob\.kit\.)?(\w+)", page))
