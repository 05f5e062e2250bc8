"""Numbers as schedulers print them. Any other text, such as "UNLIMITED" or an empty column, gives None."""

import re


def number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,11}", text) else None


def decimal(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]*)?", text) else None
