"""What the installed package asks of the libraries that users' other packages pin too."""

from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.version import Version


def allowed_versions(name):
    (requirement,) = (r for r in map(Requirement, requires("iblearn")) if r.name == name)
    return requirement.specifier


def test_the_pyarrow_that_mlflow_needs_is_allowed():
    assert "26.0.0" in allowed_versions("pyarrow")


@pytest.mark.parametrize(("name", "tested"), [("scikit-learn", "1.9"), ("numba", "0.68")])
def test_a_library_whose_private_api_is_used_is_capped_at_what_was_tested(name, tested):
    major, minor = Version(tested).release
    assert tested in allowed_versions(name)
    assert f"{major}.{minor + 1}" not in allowed_versions(name)
