"""anyjob's adaptor for plain processes on another machine."""

from anyjob.adaptor import hookimpl
from anyjob_ssh.adaptor import SSHAdaptor

__all__ = ["SSHAdaptor"]


@hookimpl
def anyjob_adaptor() -> type[SSHAdaptor]:
    return SSHAdaptor
