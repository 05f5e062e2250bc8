from anyjob.adaptor import hookimpl
from anyjob_acme.adaptor import AcmeAdaptor


@hookimpl
def anyjob_adaptor() -> type[AcmeAdaptor]:
    return AcmeAdaptor
