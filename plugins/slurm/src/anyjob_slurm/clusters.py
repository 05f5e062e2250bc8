"""Which of a site's clusters a command goes to."""

from collections.abc import Sequence

from anyjob.adaptor import Transport


def preferred(transport: Transport) -> list[str]:
    """Those that the user's settings send jobs to."""
    settings = transport.environment()
    names = settings.get("SLURM_CLUSTERS") or settings.get("SBATCH_CLUSTERS")
    return names.split(",") if names else []


def addressed(command: Sequence[str], cluster: str, transport: Transport) -> list[str]:
    """`cluster` is how the jobs' ids end. Without one they are of the local cluster, whatever the user prefers now."""
    if cluster:
        return [command[0], f"--clusters={cluster.removeprefix(';')}", *command[1:]]
    return ["env", "-u", "SLURM_CLUSTERS", *command] if preferred(transport) else list(command)
