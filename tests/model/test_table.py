import pytest

from anyjob import BadParameter, Cause, State
from anyjob.adaptor import StateTable

HEAD = 'model = "Acme"\nsources.manual = "The manual"\n'
ROW = '[[row]]\nnative = "X"\nsource = "manual"\n'


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "states.toml").write_bytes(text.encode(encoding))
    return StateTable.load(tmp_path / "states.toml")


def test_the_first_row_that_fits_wins():
    table = StateTable.of_package("anyjob_standin")
    assert table.match("aborted", {"why": "timeout"}, canceled=True).state is State.CANCELED
    assert table.match("aborted", {"why": "timeout"}).cause is Cause.TIME_LIMIT
    assert table.match("aborted").cause is Cause.UNDETERMINED
    assert table.match("Aborted") is None


def test_own_rows_come_before_those_extended(tmp_path):
    table = load(tmp_path, f'extends = "anyjob_standin"\n{HEAD}{ROW.replace("X", "running")}state = "SUSPENDED"')
    assert (table.model, table.match("running").state, table.match("ended").state) == ("Acme", "Suspended", "Done")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = f'{HEAD}\n{ROW}state = "FAILED"\ncause = "SIGNAL"\n'
    windows = text.replace("\n", "\r\n").replace("FAILED", "Failed")
    assert load(tmp_path, windows, "utf-8-sig").rows == load(tmp_path, text).rows


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ('state = "NEW"', "row 1: a job that the back end knows is never NEW"),
        ('state = "RUNNING"', "need a phase"),
        ('state = "FAILED"', "need a cause"),
        ('state = "FAILED"\ncause = "CANCELED_BY_USER"', "does not go with"),
        ('state = "CANCELLED"', "Did you mean 'canceled'"),
        ('state = "DONE"\nremove = true', "removed is FAILED"),
        ('stat = "DONE"', "Did you mean 'state'"),
        ('state = "DONE"\nwhen.code = 3', "expected text"),
        ("", "lacks state"),
        ("state = ", "states.toml: Invalid value"),
    ],
)
def test_mistakes_are_named(tmp_path, rest, words):
    with pytest.raises(BadParameter, match=words):
        load(tmp_path, HEAD + ROW + rest)
