"""What is stored of a job besides its id."""

from typing import NamedTuple, Self

from anyjob.adaptor import JobRef
from anyjob_x509 import Proxy

_ROLE = " with the VO role "


def owner_of(proxy: Proxy) -> str:
    """The service files jobs under the user's name and first VOMS attribute together."""
    return f"{proxy.identity}{_ROLE}{proxy.role or 'none'}"


class Handle(NamedTuple):
    output_sandbox: str
    owner: str

    @classmethod
    def of(cls, job: JobRef) -> Self:
        output_sandbox, _, owner = job.handle.partition(" ")
        return cls(output_sandbox, owner)

    def belongs_to(self, owner: str) -> bool:
        return self.owner in (owner, owner.partition(_ROLE)[0])  # Older handles have no role.

    def __str__(self) -> str:
        return " ".join(self)
