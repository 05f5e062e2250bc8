"""anyjob's adaptor for Slurm."""

from anyjob.adaptor import hookimpl
from anyjob_slurm.adaptor import SlurmAdaptor

__all__ = ["SlurmAdaptor"]


@hookimpl
def anyjob_adaptor() -> type[SlurmAdaptor]:
    return SlurmAdaptor
