"""The tests that every adaptor must pass.

Adopt them, and all later ones, in a pytest file:

    from anyjob.conformance import *

    @pytest.fixture
    def target():
        return Target("acme://localhost")
"""

import pkgutil

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)))

from anyjob.conformance._bulk import TestBulkWork  # noqa: E402
from anyjob.conformance._control import TestControl  # noqa: E402
from anyjob.conformance._dependencies import TestDependencies  # noqa: E402
from anyjob.conformance._faults import TestFaults  # noqa: E402
from anyjob.conformance._guest import TestLivingInAProgram  # noqa: E402
from anyjob.conformance._harness import Target, clause, setting, site  # noqa: E402
from anyjob.conformance._keys import TestKeys  # noqa: E402
from anyjob.conformance._launch import TestLaunch  # noqa: E402
from anyjob.conformance._reattach import TestReattaching  # noqa: E402
from anyjob.conformance._recorded import TestRecorded  # noqa: E402
from anyjob.conformance._report import Check, conform  # noqa: E402
from anyjob.conformance._resources import TestResources  # noqa: E402
from anyjob.conformance._staging import TestStaging  # noqa: E402
from anyjob.conformance._table import TestTable  # noqa: E402
from anyjob.conformance._verdicts import TestVerdicts  # noqa: E402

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
