"""The signing policies of authorities."""

import pytest
from cryptography import x509
from hypothesis import given
from hypothesis import strategies as st
from throwaway_pki import named

from anyjob_x509.policy import permits

AUTHORITY = named("authority")
MAILED = x509.Name([*named("a"), x509.NameAttribute(x509.NameOID.EMAIL_ADDRESS, "a@example.org")])


def entry(subjects, authority="/O=throwaway/CN=authority", rights="pos_rights"):
    return f" access_id_CA  X509 '{authority}'\n {rights} globus CA:sign # It's so.\n cond_subjects globus {subjects}\n"


@pytest.mark.parametrize(
    ("policy", "subject", "verdict"),
    [
        (entry("""'"/O=x/*" "/o=THROWAWAY/*"'"""), named("a"), True),
        (entry('"/O=throwaway/*"'), named("a"), True),
        (entry("""'"/O=throwaway/CN=a"'"""), named("ab"), False),
        (entry("""'"/O=throwaway/CN=a.c"'"""), named("abc"), False),
        (entry(r"""'"/O=throwaway/CN=\xC3\xA9"'"""), named("é"), True),
        (entry("""'"/O=throwaway/*/Email=a@example.org"'"""), MAILED, True),
        (entry("'*'", "/CN=another") + entry("'/O=x/*'"), named("a"), False),
        (entry("'/O=x/*'") + entry("'/O=throwaway/*'"), named("a"), True),
        (entry("'*/CN=a'", rights="neg_rights") + entry("'*'"), named("a"), False),
        ("# Nothing.\n", named("a"), False),
    ],
)
def test_an_authority_vouches_only_for_the_names_in_its_own_entries(policy, subject, verdict):
    assert permits(policy, AUTHORITY, subject) is verdict


@given(st.text(min_size=1, max_size=15))
def test_no_common_name_leads_into_another_namespace(text):
    verdicts = [permits(entry(f"'/O={owner}/*'"), AUTHORITY, named(text)) for owner in ("throwaway", "other")]
    assert verdicts == [True, False]
