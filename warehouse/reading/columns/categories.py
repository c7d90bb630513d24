"""Which spellings in a column of words are one value, and which mean that there is none."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from ..names import fold, unspaced
from ..values import MISSING

_LETTERS = re.compile(r"[^\W\d_]+")
_SHORT_WORDS = ("no", "ok", "on", "up", "ja", "y", "n")


def missing_tokens(words: Collection[str], known: Collection[str]) -> set[str]:
    """The words that mean "missing". Among region or country codes, NA is one of them."""
    others = {*words, *known} - MISSING
    is_capitals = all(re.fullmatch("[A-Z]{2,5}", word) for word in others)
    has_pairs = any(len(word) == 2 and word.lower() not in _SHORT_WORDS for word in others)
    are_codes = {"EMEA", "APAC", "LATAM"} & others or (is_capitals and has_pairs)
    return {word for word in words if word in MISSING} - {*known, "NA" if are_codes else ""}


def family(text: str) -> str:
    """What all spellings share that could ever be taken for one another."""
    return _bare(fold(text))


def families(spellings: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for spelling in spellings:
        found.setdefault(family(spelling), []).append(spelling)
    return found


def matched(spellings: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """The `known` value of each spelling that has just one. Only its own family has a say."""
    relatives, found = families(known), {}
    for spelling in spellings:
        if spelling in known:
            found[spelling] = known[spelling]
            continue
        for key in (_with_case, lambda text: _without_case(_bare(text))):
            alike = relatives.get(family(spelling), ())
            if len(values := {known[one] for one in alike if key(one) == key(spelling)}) == 1:
                found.setdefault(spelling, values.pop())
    return found


def merged(counts: Mapping[str, int], *, are_labels: bool) -> dict[str, str]:
    """The commonest spelling of each one's word. One pair like CO and Co makes all case count."""
    keys = {(_with_case(text.casefold()), _without_case(text)) for text in counts}
    uses_case = len(keys) > len(dict(keys))
    chosen: dict[str, str] = {}
    found = {}
    for spelling in sorted(counts, key=counts.__getitem__, reverse=True):
        word = re.sub(r"(?<=[^\W\d])\.$", "", spelling) if are_labels else spelling
        key = _with_case(word) if uses_case else _without_case(word)
        found[spelling] = chosen.setdefault(key, unicodedata.normalize("NFC", spelling))
    return found


def _with_case(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0*$", r"\1", unspaced(text))


def _without_case(text: str) -> str:
    """Case is dropped from a word, and kept in a code such as Co, AAA or hId."""
    text = unicodedata.normalize("NFKC", text)
    runs = _LETTERS.findall(text.casefold())
    is_word = any(len(run) > 2 and len(set(run)) > 1 for run in runs) or fold(text) in _SHORT_WORDS
    is_plain = all(run.isupper() or run[1:] == run[1:].lower() for run in _LETTERS.findall(text))
    return _with_case(text.casefold() if is_word and is_plain else text)


def _bare(text: str) -> str:
    """Without a final full stop, leading zeros, or decimals that are all zero."""
    return re.sub(r"^0+(?=\d+$)", "", re.sub(r"^(-?\d+)\.0+$", r"\1", text).rstrip("."))
