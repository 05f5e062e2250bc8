"""Index ranges as schedulers write them: 1-3,7,10-20:2."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from anyjob._model.errors import BadParameter
from anyjob._model.spans import to_spans

T = TypeVar("T")
_MOST = 10_000_000


def fold_ranges(indices: Iterable[int]) -> str:
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in to_spans(sorted(indices)))


def expand_ranges(text: str) -> list[int]:
    indices: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18})(?::([1-9][0-9]{0,17}))?)?", part.strip())
        stretch = range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)) if match else None
        if not stretch:
            raise BadParameter(f"{part[:40]!r} is not an index or a rising range, such as 7, 1-9 or 0-100:10.")
        if len(indices) + len(stretch) > _MOST:
            raise BadParameter(f"These ranges hold more than {_MOST:,} indices.")
        indices += stretch
    return indices


def by_array(native_ids: Iterable[str], split_id: Callable[[str], tuple[str, str]]) -> dict[str, list[int]]:
    """Each single job or native array, with those of its tasks that are meant. The ids must be well-formed."""
    arrays: dict[str, list[int]] = {}
    for array_id, slot in map(split_id, native_ids):
        arrays.setdefault(array_id, []).extend([int(slot)] if slot else [])
    return arrays


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Splits a list of ids that may be too long for one command line."""
    return [items[start : start + size] for start in range(0, len(items), size)]
