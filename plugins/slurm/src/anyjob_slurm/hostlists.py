"""Slurm's lists of nodes, such as rack[1-2]n[08-10],login."""

import re
from collections.abc import Iterable, Iterator
from itertools import product

from anyjob.kit import expand_ranges, fold_ranges


def unfolded(hostlist: str) -> Iterator[str]:
    """In the list's own order."""
    for pattern in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", hostlist):
        pieces = re.split(r"\[([-0-9,]+)\]", pattern)
        choices = [_padded(piece) if position % 2 else [piece] for position, piece in enumerate(pieces)]
        yield from map("".join, product(*choices))


def _padded(ranges: str) -> list[str]:
    return [str(n).zfill(len(part.partition("-")[0])) for part in ranges.split(",") for n in expand_ranges(part)]


def folded(names: Iterable[str]) -> str:
    """One by one, the nodes of a large site do not fit into an argument. Leading zeros stay outside the brackets."""
    numbers: dict[str, list[int]] = {}
    others = []
    for name in names:
        if numbered := re.fullmatch(r"(.*?)([1-9][0-9]{0,3})", name):
            numbers.setdefault(numbered[1], []).append(int(numbered[2]))
        else:
            others.append(name)
    return ",".join([*(f"{stem}[{fold_ranges(some)}]" for stem, some in numbers.items()), *others])
