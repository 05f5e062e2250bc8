"""Optional help for adaptors. See docs/adaptors.md. Names load on first use, as an adaptor needs few of them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anyjob.kit._archives import check_inputs as check_inputs
    from anyjob.kit._archives import copy_trouble as copy_trouble
    from anyjob.kit._archives import downloads as downloads
    from anyjob.kit._archives import pack_inputs as pack_inputs
    from anyjob.kit._archives import staging_functions as staging_functions
    from anyjob.kit._archives import unpack_outputs as unpack_outputs
    from anyjob.kit._archives import uploads as uploads
    from anyjob.kit._batch import BatchAdaptor as BatchAdaptor
    from anyjob.kit._calls import in_turn as in_turn
    from anyjob.kit._calls import is_outage as is_outage
    from anyjob.kit._calls import polls as polls
    from anyjob.kit._calls import submit_each as submit_each
    from anyjob.kit._calls import unaccepted as unaccepted
    from anyjob.kit._chains import links as links
    from anyjob.kit._chains import relinked as relinked
    from anyjob.kit._commands import CommandAdaptor as CommandAdaptor
    from anyjob.kit._complaints import Complaints as Complaints
    from anyjob.kit._files import FilesAdaptor as FilesAdaptor
    from anyjob.kit._local import LocalTransport as LocalTransport
    from anyjob.kit._lookout import Lookout as Lookout
    from anyjob.kit._machines import Inventory as Inventory
    from anyjob.kit._machines import eligible as eligible
    from anyjob.kit._machines import fewest_processes as fewest_processes
    from anyjob.kit._numbers import decimal as decimal
    from anyjob.kit._numbers import number as number
    from anyjob.kit._options import one_of as one_of
    from anyjob.kit._packs import CLUSTER_FIELDS as CLUSTER_FIELDS
    from anyjob.kit._packs import SCRIPT_FIELDS as SCRIPT_FIELDS
    from anyjob.kit._packs import STAGING_FIELDS as STAGING_FIELDS
    from anyjob.kit._packs import ArrayShape as ArrayShape
    from anyjob.kit._packs import Pack as Pack
    from anyjob.kit._packs import plan as plan
    from anyjob.kit._ranges import batches as batches
    from anyjob.kit._ranges import by_array as by_array
    from anyjob.kit._ranges import expand_ranges as expand_ranges
    from anyjob.kit._ranges import fold_ranges as fold_ranges
    from anyjob.kit._sandbox import outcome_in as outcome_in
    from anyjob.kit._sandbox import with_log as with_log
    from anyjob.kit._scheduler import Listed as Listed
    from anyjob.kit._script import Variables as Variables
    from anyjob.kit._script import exports as exports
    from anyjob.kit._script import is_special as is_special
    from anyjob.kit._script import quote as quote
    from anyjob.kit._script import sandbox_script as sandbox_script
    from anyjob.kit._script import setup_script as setup_script
    from anyjob.kit._spool import SpoolAdaptor as SpoolAdaptor
    from anyjob.kit._spool import Tail as Tail
    from anyjob.kit._times import clock as clock
    from anyjob.kit._times import duration as duration
    from anyjob.kit._times import minutes as minutes
    from anyjob.kit._times import moment as moment
    from anyjob.kit._times import seconds as seconds
    from anyjob.kit._times import stamp as stamp
    from anyjob.kit._transfer import whole_file as whole_file

_NAMES = {
    "_archives": "check_inputs copy_trouble downloads pack_inputs staging_functions unpack_outputs uploads",
    "_batch": "BatchAdaptor",
    "_calls": "in_turn is_outage polls submit_each unaccepted",
    "_chains": "links relinked",
    "_commands": "CommandAdaptor",
    "_complaints": "Complaints",
    "_files": "FilesAdaptor",
    "_local": "LocalTransport",
    "_lookout": "Lookout",
    "_machines": "Inventory eligible fewest_processes",
    "_numbers": "decimal number",
    "_options": "one_of",
    "_packs": "CLUSTER_FIELDS SCRIPT_FIELDS STAGING_FIELDS ArrayShape Pack plan",
    "_ranges": "batches by_array expand_ranges fold_ranges",
    "_sandbox": "outcome_in with_log",
    "_scheduler": "Listed",
    "_script": "Variables exports is_special quote sandbox_script setup_script",
    "_spool": "SpoolAdaptor Tail",
    "_times": "clock duration minutes moment seconds stamp",
    "_transfer": "whole_file",
}

if not TYPE_CHECKING:
    from anyjob._lazy import lazily

    __all__, __getattr__, __dir__ = lazily(globals(), _NAMES)
