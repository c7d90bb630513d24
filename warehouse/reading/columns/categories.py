"""Which spellings in a column of words are one value, and which mean that there is none."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..names import fold
from ..values import MISSING

_ANSWERS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
_REGIONS = {"EMEA", "APAC", "LATAM"}


@dataclass(frozen=True)
class Categories:
    """The values, and each other spelling's value."""

    values: tuple[str, ...]
    merged: dict[str, str]


def missing_tokens(
    tokens: Collection[str], words: Collection[str], known: Collection[str]
) -> list[str]:
    """The tokens that mean "missing" among these words. A `known` category never does."""
    found = [token for token in tokens if token in MISSING and (token not in known or token == "?")]
    if "NA" in found and _are_codes([word for word in words if word not in MISSING]):
        found.remove("NA")
    return sorted(found)


def _are_codes(words: list[str]) -> bool:
    """Region or country codes, among which NA is North America or Namibia."""
    pairs = [word for word in words if len(word) == 2 and word not in ("NO", "OK", "ON", "UP")]
    is_capitals = all(re.fullmatch("[A-Z]{2,5}", word) for word in words)
    return bool(_REGIONS.intersection(words)) or (is_capitals and bool(pairs))


def merge(
    counts: Mapping[str, int], known: Mapping[str, str], *, lenient: bool = False
) -> Categories:
    """Give each spelling a value: the `known` one that it matches, else its commonest spelling.

    With `lenient`, a known value also matches with or without a final full stop or leading zeros.
    """
    by_case = _uses_case([*known, *counts])

    def key(text: str) -> str:
        folded = fold(text)
        if by_case and _is_letter_code(folded):
            return unicodedata.normalize("NFC", text)
        return re.sub(r"^(-?\d+)\.0*$", r"\1", folded) if "." in folded else folded

    chosen = {key(spelling): value for spelling, value in known.items()}
    loose = {_bare(spelling): value for spelling, value in chosen.items()} if lenient else {}
    merged = {}
    values = dict.fromkeys(known.values())
    for spelling in sorted(counts, key=counts.__getitem__, reverse=True):
        alike = key(spelling)
        value = known.get(spelling) or chosen.get(alike)
        if loose and not value:
            value = loose.get(_bare(alike))
        value = value or chosen.setdefault(alike, unicodedata.normalize("NFC", spelling))
        values[value] = None
        if value != spelling:
            merged[spelling] = value
    return Categories(tuple(sorted(values)), dict(sorted(merged.items())))


def _bare(key: str) -> str:
    return re.sub(r"^0+(?=\d+$)", "", key.rstrip("."))


def _is_letter_code(folded: str) -> bool:
    """A letter, or a doubled one as in the genotypes AA, Aa and aa."""
    return len(folded) <= 2 and len(set(folded)) == 1 and folded.isalpha()


def _uses_case(spellings: list[str]) -> bool:
    letters = {text.casefold() for text in spellings if _is_letter_code(text.casefold())}
    return not any(letters <= answers for answers in _ANSWERS)
