"""An experiment's `[[condense]]` table."""

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def nightly(tmp_path, pets):
    def write(keys):
        table = f"[[condense]]\nname = 'few'\npath = 'pets.csv'\ntarget = 'kind'\n{keys}\n"
        (tmp_path / "nightly.toml").write_text(table)
        return "nightly.toml"

    return write


def test_it_equals_the_command_and_follows_the_file(ibl, query, nightly, pets, tmp_path):
    file = nightly("keep = 9\nout = 'few.csv'")
    by_hand = ("condense", pets, "--target", "kind", "--keep", 9, "--workspace", "by-hand")
    ibl(*by_hand, "--out", "by-hand.csv")

    assert "few@1 keeps 9 of 120 rows" in ibl("run", file, "--direct").stderr
    assert (tmp_path / "few.csv").read_text() == (tmp_path / "by-hand.csv").read_text()
    trials = query("select trial_id from trials order by 1")
    assert "few@1 keeps" in ibl("run", file, "--direct").stderr
    assert query("select trial_id from trials order by 1") == trials

    with pets.open("a") as growing:
        growing.write("3.5,long,cat\n")
    assert "few@2 keeps 9 of 121 rows" in ibl("run", file, "--direct").stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("keep = 9\nmax_loss = 1", "condense[0]: give `keep` or `max_loss`"),
        ("keep = '500%'", "condense[0].keep"),
        ("out = 'pets.csv'", "it is the input"),
        ("learner = 'tree'", "not a learner that picks a subset"),
    ],
)
def test_a_mistake_is_named_and_harms_nothing(ibl, nightly, pets, keys, message):
    before = pets.read_text()

    assert message in ibl("run", nightly(keys), "--direct", succeeds=False).stderr
    assert pets.read_text() == before
