"""From a job description to sbatch's options."""

import math
import posixpath

from anyjob import INDEX
from anyjob.kit import Pack, fold_ranges

FIELDS = frozenset({"name", "queue", "project", "wall_time", "memory_per_node"})


def directives(pack: Pack) -> dict[str, object]:
    job = pack.description
    program = posixpath.basename(job.executable).replace(INDEX, "")
    alike = pack.requests[0].submission.uniform or all(r.template.executable == job.executable for r in pack.requests)
    return {
        "job-name": job.name or (program if alike else "") or "anyjob",
        "partition": job.queue,
        "account": job.project,
        "time": job.wall_time and math.ceil(job.wall_time.total_seconds() / 60),
        "mem": job.memory_per_node and f"{job.memory_per_node.rounded_up('MiB')}M",
        "array": pack.slots and fold_ranges(pack.slots) + (f"%{pack.slot_limit}" if pack.slot_limit else ""),
        "dependency": ",".join(f"afterany:{job_id.partition(';')[0]}" for job_id in pack.follows) or None,
        "output": pack.log("\0").replace("%", "%%").replace("\0", "%a"),
        "open-mode": "truncate",
        "parsable": True,
    }
