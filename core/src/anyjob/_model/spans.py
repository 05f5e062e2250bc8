"""Lists of indices as stretches of consecutive numbers."""

from collections.abc import Iterable, Sequence


def to_spans(indices: Iterable[int]) -> list[list[int]]:
    """[first, last] for each stretch, in the order given."""
    spans: list[list[int]] = []
    expected = None
    for index in indices:
        if index == expected:
            spans[-1][1] = index
        else:
            spans.append([index, index])
        expected = index + 1
    return spans


def from_spans(spans: Iterable[Sequence[int]]) -> list[int]:
    return [index for first, last in spans for index in range(first, last + 1)]
