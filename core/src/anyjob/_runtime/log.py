"""The "anyjob" logger. Importing logging takes longer than running a small job, so it waits for a message."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import logging


def log() -> "logging.Logger":
    import logging

    return logging.getLogger("anyjob")
