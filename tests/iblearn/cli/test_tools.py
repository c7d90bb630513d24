"""`ibl learners`, `ibl bound` and `ibl cases`."""

import json
import math
from itertools import combinations, pairwise, permutations
from pathlib import Path

import pytest

from ibl_core.cases import Case, design
from ibl_core.evaluation.bounds import coverage_bound, ib1_bound
from ibl_core.registry import LEARNERS

DATA = Path(__file__).parents[3] / "data"
LIBRARY, TAP = DATA / "plumbing-cases.json", DATA / "mixing-tap.json"


def test_learners_lists_every_one_with_its_defaults(ibl):
    listing = ibl("learners").stdout

    assert [line.split()[0] for line in listing.splitlines() if line[0] != " "] == list(LEARNERS)
    assert "z_drop=0.6745" in listing
    assert "ibl_core.IB3" in ibl("learners", "IB3").stdout


def test_the_bounds_equal_their_formulas():
    assert float(coverage_bound(3, 0.2, 0.1, 0.05)) == pytest.approx(7290 * math.log(729 / 0.05))
    # 4 × 0.75 × 1 / 0.3 is exactly 10, though not in floats.
    assert float(ib1_bound(1, 0.3, 0.5, 0.75, 1)) == pytest.approx(20 / 0.3 * math.log(20))


def test_bounds_beyond_floats_are_printed(ibl):
    assert "18,927 points" in ibl("bound", "-n", 2).stdout
    assert "About 6.60e+2505 points" in ibl("bound", "-n", 1000).stdout


@pytest.mark.parametrize("wrong", ["--epsilon=0", "--delta=nan", "--density=inf", "-n0"])
def test_a_bound_refuses_values_out_of_range(ibl, wrong):
    assert "must be" in ibl("bound", "-n2", wrong, succeeds=False).stderr


def test_a_mixing_tap_is_a_junction_and_two_valves(ibl):
    found = json.loads(ibl("cases", LIBRARY, TAP, "--json").stdout)

    assert sorted(part["case"] for part in found["parts"]) == ["T-junction", "valve", "valve"]
    assert {"handle": "hot knob", "outflow": "hot flow"} in [p["roles"] for p in found["parts"]]
    assert (found["exact"], found["exhaustive"], found["uncovered"]) == (False, True, [])


def test_a_symmetric_case_is_matched_the_same_way_in_every_process(ibl_process):
    runs = [ibl_process("cases", LIBRARY, TAP, PYTHONHASHSEED=str(seed)) for seed in range(5)]

    (design,) = {run.communicate()[0] for run in runs}
    assert "left flow = cold flow" in design
    assert "left temperature = cold supply" in design


def wanted_file(folder, influences, encoding="utf-8"):
    graph = {"quantities": {"tap": "Angle", "water": "flow "}, "influences": influences}
    (folder / "wanted.json").write_text(json.dumps(graph), encoding)
    return "wanted.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exact_match_goes_by_kinds_and_not_names(ibl, tmp_path, encoding):
    wanted = wanted_file(tmp_path, [["tap", "+", "water"]], encoding)

    assert ibl("cases", LIBRARY, wanted).stdout.startswith("An exact match:\n  valve\n")


@pytest.mark.parametrize(
    ("influences", "message"),
    [
        ([["tap", "-", "water"]], "supplies:\n  tap -> water"),
        ([["tap", "+", "wine"]], "names 'wine'"),
        ([["tap", "up", "water"]], "at influences.0.1"),
        ([["tap", "+", "water"], ["tap", "-", "water"]], "twice"),
    ],
)
def test_what_cannot_be_built_or_read_is_named(ibl, tmp_path, influences, message):
    result = ibl("cases", LIBRARY, wanted_file(tmp_path, influences), succeeds=False)

    assert message in result.stderr


def graph(name, edges):
    influences = [(str(cause), "+", str(effect)) for cause, effect in edges]
    return Case(name, {q: "flow" for a, _, b in influences for q in (a, b)}, influences)


def test_a_match_need_not_be_induced():
    found = design([graph("chain", [(0, 1), (1, 2)])], graph("loop", [(0, 1), (1, 2), (2, 0)]))

    assert (len(found.parts), found.uncovered) == (2, [])


def test_backtracking_finds_fewer_parts_than_the_greedy_choice():
    def labelled(name, kinds):
        edges = [("hub", "+", kind) for kind in kinds]
        return Case(name, {"hub": "hub", **{kind: kind for kind in kinds}}, edges)

    library = [labelled(kinds, kinds) for kinds in ("abde", "abc", "def", "cx", "fx", "x", "ax")]
    found = design([*library, labelled("defx", "defx")], labelled("wanted", "abcdefx"))

    assert sorted(part.case for part in found.parts) == ["abc", "defx"]


def test_a_hopeless_match_is_cut_short_and_leaves_steps_for_the_rest():
    wanted = graph("acyclic", combinations(range(16), 2))
    cycle = graph("cycle", [*pairwise(range(12)), (11, 0)])

    found = design([cycle, graph("pipe", [(0, 1)])], wanted, most_steps=5000)

    assert (len(found.parts), found.uncovered, found.is_exhaustive) == (120, [], False)


def test_a_hard_cover_is_cut_short_with_a_complete_design():
    wanted = graph("dense", permutations(range(7), 2))

    found = design([graph("fork", [(0, 1), (0, 2), (0, 3), (0, 4)])], wanted, most_steps=30_000)

    assert set().union(*(part.covers for part in found.parts)) == set(wanted.influences)
    assert not found.is_exhaustive


def test_a_terminal_without_unicode_gets_escapes_and_no_traceback(ibl_process):
    process = ibl_process("learners", "lmnn", PYTHONIOENCODING="latin-1")

    assert "weight \\u03bc of" in process.communicate()[0]
