"""Two kinds of text that become ordinary delimited text when each line is rewritten."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .dialect import Dialect, fit, sniff


@dataclass(frozen=True)
class Rewrite:
    description: str
    change: Callable[[bytes], bytes]

    def applied(self, blocks: Callable[[], Iterator[bytes]]) -> Iterator[bytes]:
        return map(self.change, blocks())


def needed(sample: str, dialect: Dialect) -> Rewrite | None:
    """The rewrite, if any, after which the sample is a better table than `dialect` finds."""
    if all(re.fullmatch('(".*")?', line) for line in sample.split("\n")):
        rewrite, delimiters = Rewrite("each line in quotes", _unquoted), ",;\t|"
        if fit(sample, dialect):
            return None
    elif "  " in sample and _is_unevenly_spaced(sample, dialect):
        rewrite, delimiters = Rewrite("wide gaps read as tabs", _tabbed), "\t"
    else:
        return None
    changed = rewrite.change(sample.encode()).decode()
    better = sniff(changed, None)
    is_better = better.delimiter in delimiters and fit(changed, better) > fit(sample, dialect)
    return rewrite if is_better else None


def _is_unevenly_spaced(sample: str, dialect: Dialect) -> bool:
    if '"' in sample or (dialect.delimiter != " " and fit(sample, dialect)):
        return False
    return len({len(line.split()) for line in sample.split("\n") if line.strip()}) > 1


def _unquoted(text: bytes) -> bytes:
    """A spreadsheet that took each line for one cell saves it in quotes."""
    return re.sub(rb'(?m)^"(.*)"$', lambda line: line[1].replace(b'""', b'"'), text)


def _tabbed(text: bytes) -> bytes:
    """In aligned columns a single space may be part of a name."""
    return re.sub(rb" {2,}", b"\t", re.sub(rb"(?m)^ +| +$", b"", text))
