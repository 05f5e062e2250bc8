"""The proxy file comes to hold another name, or another VO role."""

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from helpers import GATE, shell
from throwaway_pki import Holder

import anyjob
from anyjob import State
from anyjob_cream.handles import Handle, owner_of
from anyjob_x509 import Credentials

VOMS = x509.ObjectIdentifier("1.3.6.1.4.1.8005.100.100.5")
PILOT = b"\x06\x0a+\x06\x01\x04\x01\xbeEdd\x041\x290\x27\xa0\x13\x86\x11vo://localhost:990\x10\x04\x0e/vo/Role=pilot"


def pilot_proxy(pki):
    """It has just enough of a VOMS extension to name the role, and outlasts the plain proxy."""
    user = pki.user()
    plain = pki.proxy(user, hours=48)
    like = plain.chain[0]
    builder = x509.CertificateBuilder(
        like.issuer,
        like.subject,
        like.public_key(),
        like.serial_number,
        like.not_valid_before_utc,
        like.not_valid_after_utc,
        list(like.extensions),
    ).add_extension(x509.UnrecognizedExtension(VOMS, PILOT), critical=False)
    return Holder(plain.key, [builder.sign(user.key, hashes.SHA256()), *user.chain])


@pytest.mark.parametrize("other", [pilot_proxy, lambda pki: pki.proxy(pki.user("Other"))], ids=["role", "name"])
def test_a_job_is_neither_lost_nor_called_canceled_under_another_proxy(ce, pki, service, other):
    job = service.submit(shell(GATE))
    pki.options(other(pki))
    with pytest.raises(anyjob.TryLater, match="belongs to /O=throwaway/CN=Test User with the VO role none"):
        job.refresh()
    with pytest.raises(anyjob.PermissionDenied, match="Use the other proxy"):
        job.cancel()
    pki.options()
    assert job.refresh().state is State.RUNNING


def test_each_role_has_a_delegation_of_its_own(ce, pki, service):
    job = service.submit(shell(GATE))
    before = dict(ce.delegations.held)
    pki.options(pilot_proxy(pki))
    with pytest.raises(anyjob.TryLater):
        job.refresh()
    service.submit(shell(GATE))
    assert len(ce.delegations.held) == 2
    assert ce.delegations.held.items() >= before.items()


def test_a_handle_from_before_roles_were_stored_goes_by_the_name(pki):
    proxy = Credentials(pki.options(pilot_proxy(pki))).proxy()
    assert [Handle("", name).belongs_to(owner_of(proxy)) for name in (proxy.identity, "/CN=Other")] == [True, False]
