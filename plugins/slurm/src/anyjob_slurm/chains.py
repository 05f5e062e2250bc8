"""Parts of a submission keep to its slot limit by waiting for each other, with afterany.

Canceling a waiting part would free those behind it, so they first take over what it was waiting for.
"""

import re
from collections.abc import Collection, Iterator

from anyjob_slurm.ids import split_id

COLUMNS = "JobArrayID StdOut Dependency"


def repairs(rows: list[list[str]], leaving: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """From the live jobs of some submissions: each new dependency, with the jobs that need it."""
    waits = {native_id: re.findall(r"(after\w*):([0-9]+(?:_[0-9]+)?)", text) for native_id, _, text in rows}
    staying = {split_id(native_id)[0] for native_id in waits if native_id not in leaving}
    gone = {split_id(job)[0]: terms for job, terms in waits.items() if split_id(job)[0] not in staying}
    mended: dict[str, list[str]] = {}
    for native_id, terms in waits.items():
        if native_id not in leaving and any(kind == "afterany" and job in gone for kind, job in terms):
            wanted = list(terms)
            for kind, job in wanted:
                if kind == "afterany":
                    wanted += [term for term in gone.get(job, ()) if term[0] == "afterany" and term not in wanted]
            kept = [f"{kind}:{job}" for kind, job in wanted if kind != "afterany" or job not in gone]
            mended.setdefault(",".join(kept), []).append(native_id)
    yield from mended.items()
