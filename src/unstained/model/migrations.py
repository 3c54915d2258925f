"""Brings the description in an older model file up to date, so that it answers as it did."""

from typing import Any

FORMAT_VERSION = 2
_LEAN_RECIPES = (("thg", "default"), ("srh", "network"))


def migrated(description: dict[str, Any], format_version: int) -> dict[str, Any]:
    if format_version < 2:
        description["rules"]["standing_out"] = None
        if (description["modality"], description["recipe"]) in _LEAN_RECIPES:
            description["settings"]["staggered"] = False
    return description
