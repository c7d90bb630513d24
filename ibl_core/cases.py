"""Retrieving and composing design cases by their qualitative influences, after CADET."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import eq
from typing import Any

import networkx as nx
from networkx.algorithms.isomorphism import DiGraphMatcher

Influence = tuple[str, str, str]
"""A cause, the sign of its influence, and the effect."""

MOST_STEPS = 200_000


@dataclass(frozen=True)
class Case:
    name: str
    quantities: Mapping[str, str]
    """Each quantity's kind. Only kinds and signs are matched, never names."""
    influences: Sequence[Influence]

    def graph(self) -> Any:
        """Nodes are numbered, as the matcher's order over names would differ from run to run."""
        number = {name: at for at, name in enumerate(self.quantities)}
        graph = nx.DiGraph()
        for name, kind in self.quantities.items():
            graph.add_node(number[name], label=kind)
        for cause, sign, effect in self.influences:
            graph.add_edge(number[cause], number[effect], label=sign)
        return graph


@dataclass(frozen=True)
class CaseUse:
    """A case put to use: which wanted quantity each of its own stands for."""

    case: str
    roles: Mapping[str, str]
    covers: frozenset[Influence]


@dataclass(frozen=True)
class Design:
    parts: list[CaseUse]
    uncovered: list[Influence]
    """Wanted influences that no case supplies. `parts` covers all the others."""
    is_exhaustive: bool
    """False if the search was cut short, so that a better design may exist."""

    @property
    def is_exact(self) -> bool:
        return len(self.parts) == 1 and not self.uncovered


def design(library: Sequence[Case], wanted: Case, most_steps: int = MOST_STEPS) -> Design:
    """The fewest cases, each matched whole within `wanted`, that supply all its influences."""
    graph, matching, covering = wanted.graph(), _Budget(most_steps), _Budget(most_steps)
    names = list(wanted.quantities)
    parts: dict[frozenset[Influence], CaseUse] = {}
    # Largest first, so that an exact match is met before any budget is spent on small cases.
    fitting = (case for case in library if len(case.influences) <= len(wanted.influences))
    for case in sorted(fitting, key=lambda case: -len(case.influences)):
        # One hard case may use half of what is left, and no more.
        share, own_names = matching.half(), list(case.quantities)
        with suppress(_Spent):
            for found in _Matcher(graph, case.graph(), share).subgraph_monomorphisms_iter():
                roles = {own_names[own]: names[role] for role, own in found.items()}
                covers = frozenset((roles[a], sign, roles[b]) for a, sign, b in case.influences)
                part = CaseUse(case.name, {own: roles[own] for own in case.quantities}, covers)
                if len(covers) == len(wanted.influences):
                    return Design([part], [], is_exhaustive=True)
                parts.setdefault(covers, part)
        matching.settle(share)
    suppliers: dict[Influence, list[CaseUse]] = defaultdict(list)
    for part in parts.values():
        for influence in part.covers:
            suppliers[influence].append(part)
    uncovered = [influence for influence in wanted.influences if influence not in suppliers]
    fewest = _fewest(suppliers, covering)
    return Design(fewest, uncovered, not (matching.ran_out or covering.ran_out))


class _Spent(Exception):
    """The search has used its steps."""


class _Budget:
    def __init__(self, steps: int) -> None:
        self.left, self.used, self.ran_out = steps, 0, False

    def spend(self, steps: int = 1) -> None:
        self.left, self.used = self.left - steps, self.used + steps
        if self.left < 0:
            self.ran_out = True
            raise _Spent

    def half(self) -> "_Budget":
        return _Budget(self.left // 2)

    def settle(self, share: "_Budget") -> None:
        self.left -= share.used
        self.ran_out |= share.ran_out


class _Matcher(DiGraphMatcher):  # type: ignore[misc]
    """Counts its steps, since matching can take exponential time and find nothing."""

    def __init__(self, wanted: Any, case: Any, budget: _Budget) -> None:
        super().__init__(wanted, case, node_match=eq, edge_match=eq)
        self._budget = budget

    def syntactic_feasibility(self, wanted: int, own: int) -> bool:
        self._budget.spend()
        return bool(super().syntactic_feasibility(wanted, own))


def _fewest(suppliers: Mapping[Influence, list[CaseUse]], budget: _Budget) -> list[CaseUse]:
    """Backtracking on the scarcest influence first. It stops early only once it has a cover."""
    scarcest_first = sorted(suppliers, key=lambda influence: (len(suppliers[influence]), influence))
    largest = max((len(parts[0].covers) for parts in suppliers.values()), default=1)
    best: list[CaseUse] = []

    def extend(chosen: list[CaseUse], needed: frozenset[Influence]) -> None:
        nonlocal best
        if best and len(chosen) + -(-len(needed) // largest) >= len(best):
            return
        if not needed:
            best = chosen
            return
        options = suppliers[next(influence for influence in scarcest_first if influence in needed)]
        if best:
            budget.spend(len(options))
        for part in sorted(options, key=lambda part: -len(part.covers & needed)):
            extend([*chosen, part], needed - part.covers)

    with suppress(_Spent):
        extend([], frozenset(suppliers))
    return best
