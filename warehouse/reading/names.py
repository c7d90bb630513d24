"""Column names and categories: making them unique, and matching them as a person would."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from ibl_core.errors import InputError

from .decisions import ROW_ID

TARGET_NAMES = ("class", "label", "target")
SOURCE_ROW_ID = "source_row_id"
SAMPLE_WEIGHT = "sample_weight"
"""An export has it straight after its `row_id`."""
_MOST_LISTED = 20


def fold(text: str) -> str:
    """What two spellings share if they differ only in case, spacing or Unicode form."""
    return unspaced(unicodedata.normalize("NFKC", text).casefold())


def unspaced(text: str) -> str:
    """A space still parts two digits."""
    parts = unicodedata.normalize("NFKC", text).split()
    return parts[0] if len(parts) == 1 else re.sub(r"(?<!\d) | (?!\d)", "", " ".join(parts))


def unique_names(given: Sequence[str]) -> list[str]:
    """Name the unnamed by position, number the repeats, and leave `row_id` free."""
    tidy = [" ".join(unicodedata.normalize("NFC", n).replace("\0", " ").split()) for n in given]
    tidy = [SOURCE_ROW_ID if name.lower() == ROW_ID else name for name in tidy]
    reserved = set(tidy)
    copies: dict[str, int] = {}
    names: dict[str, None] = {}
    for position, original in enumerate(tidy):
        name = stem = original or f"c{position}"
        while name in names or (name != original and name in reserved):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        names[name] = None
    return list(names)


def match_names(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """`names`, spelled as in `known` wherever only the spelling differs."""
    exact = set(names) & set(known)
    free = {fold(name): name for name in known if name not in exact}
    return [name if name in exact else free.pop(fold(name), name) for name in names]


def position_of(wanted: str, names: Sequence[str], file: str) -> int:
    """The column that a user means by a name or a position."""
    if wanted in names:
        return names.index(wanted)
    spelled = fold(SOURCE_ROW_ID if wanted == ROW_ID else wanted)
    alike = [position for position, name in enumerate(names) if fold(name) == spelled]
    if len(alike) == 1:
        return alike[0]
    if re.fullmatch(r"-?[0-9]{1,9}", wanted) and -len(names) <= int(wanted) < len(names):
        return int(wanted) % len(names)
    close = difflib.get_close_matches(wanted, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(f"{file} has no column {wanted!r}.{hint} Its columns: {listing(names)}.")


def listing(items: Sequence[str], most: int = _MOST_LISTED) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(item[:80] for item in items[:most]) + more
