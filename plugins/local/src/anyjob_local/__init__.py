"""anyjob's adaptor for plain processes on this machine."""

from anyjob.adaptor import hookimpl
from anyjob_local.adaptor import LocalAdaptor

__all__ = ["LocalAdaptor"]


@hookimpl
def anyjob_adaptor() -> type[LocalAdaptor]:
    return LocalAdaptor
