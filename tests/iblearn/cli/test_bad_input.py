"""Each mistake gives one message that names it, and leaves the workspace as it was."""

import pytest

ROWS = "".join(f"{n}.5,{'ab'[n % 2]}\n" for n in range(40))


@pytest.fixture(params=["new workspace", "used workspace"])
def refused(request, ibl, pets, tmp_path):
    if request.param == "used workspace":
        ibl("run", "pets.csv", "--target", "kind", "--trials", 1, "--learner", "ib1", "--direct")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(*arguments):
        before = contents()
        result = ibl("run", *arguments, "--direct", succeeds=False)
        assert contents() == before
        assert result.stdout == ""
        assert result.stderr.count("\n") == 1, result.stderr
        return result.stderr

    return run


@pytest.mark.parametrize(
    ("content", "options", "named"),
    [
        (None, ["--target", "y"], "bad.csv"),
        ("x,y\n" + ROWS, ["--target", "colour"], "colour"),
        ("x,y\n" + ROWS, [], "--target"),
        ("", ["--target", "y"], "bad.csv"),
        ("x,y\n", ["--target", "y"], "no row"),
        ("x,y\n" + ROWS.replace("b", "a"), ["--target", "y"], "one class"),
        ("x,y\n" + ROWS + "inf,a\n", ["--target", "y"], "infinit"),
        ("x,y\n" + ROWS, ["--target", "x", "--learner", "ib3"], "knn-regressor or lwr"),
        ("x,y\n" + ROWS, ["--target", "y", "--learner", "lwr"], "Use a classifier"),
        ("x,y\n" + ROWS, ["--target", "y", "--folds", 41], "41 folds"),
        ("x,y\n" + ROWS, ["--target", "y", "--trials", 0], "trials"),
        ("x,y\n" + ROWS, ["--target", "y", "--seed", -1], "seed"),
    ],
    ids=lambda value: value[-12:] if isinstance(value, str) else "",
)
def test_bad_data(refused, tmp_path, content, options, named):
    if content is not None:
        (tmp_path / "bad.csv").write_text(content)
    assert named in refused("bad.csv", *options)


@pytest.mark.parametrize(
    ("top", "dataset", "named"),
    [
        ("trails = 3", "", "unknown key trails. Did you mean trials?"),
        ("", "ignor = ['coat']", "unknown key datasets[0].ignor. Did you mean ignore?"),
        ("", "seed = 3", "datasets[0].seed does not belong"),
        ("trials = 'many'", "", "trials: Input should be a valid integer"),
        ("trials = ", "", "line 1"),
        ("protocol = { train = 1.5 }", "", "protocol.train: give a number of rows"),
        ("protocol = { train = 100, test = 100 }", "", "its 118 labelled rows"),
        ("learners = ['ib9']", "", "ib9"),
        ("learners = [{ name = 'ib3', params = { z = 1 } }]", "", "no parameter 'z'"),
        ("learners = [{ name = 'ib3', params = { z_drop = [1, -1] } }]", "", "z_drop"),
        ("sweep = { class_noise = [0, 10] }", "", "class_noise[1]: give a share from 0 to 1"),
        ("sweep = { clas_noise = 0.1 }", "", "Did you mean class_noise?"),
        ("", "sweep = { train_size = [10, 84] }", "its 83 training rows"),
        ("trials = 200_000", "sweep = { irrelevant = [0, 1] }", "1,200,000 trials"),
        ("trials = 900_000", "", "limit is 1,000,000"),
        ("schedule = { interval = 'daily' }", "", "schedule.interval: give a number of seconds"),
        ("schedule = { interval = 5, cron = '* * * * *' }", "", "either cron or interval"),
        ("schedule = { interval = 5, timezone = 'Europe/Berln' }", "", "'Europe/Berlin'"),
    ],
)
def test_bad_experiment(refused, experiment, top, dataset, named):
    assert named in refused(experiment(top, dataset))


@pytest.mark.parametrize("labels", [("0", "1"), ("a", "other")])
def test_a_test_file_with_other_labels_is_never_scored(refused, tmp_path, labels):
    (tmp_path / "train.csv").write_text("x,class\n" + ROWS)
    (tmp_path / "test.csv").write_text(
        "x,class\n" + ROWS.replace("a", labels[0]).replace("b", labels[1])
    )
    assert labels[1] in refused("train.csv", "--test", "test.csv")


def test_options_for_one_file_are_not_silently_dropped(refused):
    assert "is an experiment" in refused("demo", "--target", "party")
