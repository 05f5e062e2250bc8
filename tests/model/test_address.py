import pytest

from anyjob import BadParameter, IncorrectURL
from anyjob._model.address import ServiceURL, join_id, split_id


@pytest.mark.parametrize("url", ["local://", "a+ssh://me@Login-1:22", "bes://[::1]:8443/a/b", "ssh://me@realm@host"])
@pytest.mark.parametrize("native_id", ["12", "7[1].host", "https://ce:8443/CREAM1", "a]-[b"])
def test_ids_survive_a_round_trip(url, native_id):
    parsed, found = split_id(join_id(ServiceURL.parse(url), native_id))
    assert (str(parsed), found) == (url, native_id)


@pytest.mark.parametrize(
    "url", ["slurm", "ssh://me:hunter2@host", "x://h?key=hunter2", "ssh://-oProxyCommand=x", "ssh://a b", "x://h:port"]
)
def test_bad_urls_are_refused_without_repeating_a_secret(url):
    with pytest.raises(IncorrectURL) as refusal:
        ServiceURL.parse(url)
    assert "hunter2" not in str(refusal.value)


def test_a_bare_number_is_no_id():
    with pytest.raises(BadParameter, match="looks like"):
        split_id("1234")
