"""Optional help for adaptors that run commands on a machine. See docs/adaptors.md."""

from anyjob.kit._batch import BatchAdaptor
from anyjob.kit._local import LocalTransport
from anyjob.kit._packs import Pack
from anyjob.kit._ranges import batches, expand_ranges, fold_ranges
from anyjob.kit._scheduler import Listed
from anyjob.kit._script import Variables, setup_script
from anyjob.kit._spool import SpoolAdaptor, Tail

__all__ = [
    "BatchAdaptor",
    "Listed",
    "LocalTransport",
    "Pack",
    "SpoolAdaptor",
    "Tail",
    "Variables",
    "batches",
    "expand_ranges",
    "fold_ranges",
    "setup_script",
]
