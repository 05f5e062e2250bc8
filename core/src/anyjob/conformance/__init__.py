"""The tests that every adaptor must pass.

Adopt them, and all later ones, in a pytest file:

    from anyjob.conformance import *

    @pytest.fixture
    def target():
        return Target("acme://localhost")
"""

# ruff: noqa: E402
import pkgutil

import pytest

# This must come before their import, or a failed assertion would not show its values.
pytest.register_assert_rewrite(*(f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)))

from anyjob.conformance._bulk import TestBulkWork
from anyjob.conformance._control import TestControl
from anyjob.conformance._dependencies import TestDependencies
from anyjob.conformance._faults import TestFaults
from anyjob.conformance._guest import TestLivingInAProgram
from anyjob.conformance._keys import TestKeys
from anyjob.conformance._launch import TestLaunch
from anyjob.conformance._marks import clause
from anyjob.conformance._reattach import TestReattaching
from anyjob.conformance._recorded import TestRecorded
from anyjob.conformance._report import Check, conform
from anyjob.conformance._resources import TestResources
from anyjob.conformance._site import site
from anyjob.conformance._staging import TestStaging
from anyjob.conformance._table import TestTable
from anyjob.conformance._target import Target, setting
from anyjob.conformance._verdicts import TestVerdicts

__all__ = [
    "Check",
    "Target",
    "TestBulkWork",
    "TestControl",
    "TestDependencies",
    "TestFaults",
    "TestKeys",
    "TestLaunch",
    "TestLivingInAProgram",
    "TestReattaching",
    "TestRecorded",
    "TestResources",
    "TestStaging",
    "TestTable",
    "TestVerdicts",
    "clause",
    "conform",
    "pytest",
    "setting",
    "site",
]
