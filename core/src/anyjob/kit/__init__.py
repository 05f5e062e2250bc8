"""Optional help for adaptors that run commands on a machine. See docs/adaptors.md."""

from anyjob.kit._batch import BatchAdaptor
from anyjob.kit._local import LocalTransport
from anyjob.kit._machines import eligible
from anyjob.kit._packs import STAGING_FIELDS, Pack, Slots
from anyjob.kit._ranges import batches, expand_ranges, fold_ranges
from anyjob.kit._scheduler import Listed
from anyjob.kit._script import Variables, setup_script
from anyjob.kit._spool import SpoolAdaptor, Tail

__all__ = [
    "STAGING_FIELDS",
    "BatchAdaptor",
    "Listed",
    "LocalTransport",
    "Pack",
    "Slots",
    "SpoolAdaptor",
    "Tail",
    "Variables",
    "batches",
    "eligible",
    "expand_ranges",
    "fold_ranges",
    "setup_script",
]
