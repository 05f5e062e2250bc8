"""anyjob's SSH transport, on the user's own OpenSSH."""

from anyjob.adaptor import hookimpl
from anyjob_openssh.transport import OpenSSH

__all__ = ["OpenSSH"]


@hookimpl
def anyjob_transport() -> type[OpenSSH]:
    return OpenSSH
