import pytest
from threadpoolctl import threadpool_limits

from ibl_core.search import space


@pytest.fixture(params=["chosen", "tree", "scan"])
def search_method(request, monkeypatch):
    """Each way to search, forced even on small inputs, on several threads."""
    if request.param != "chosen":
        tree = request.param == "tree"
        monkeypatch.setattr(space, "tree_is_worth_trying", lambda _, points, __: tree and points)
        monkeypatch.setattr(space, "tree_wins", lambda *_: tree)
        monkeypatch.setattr(space, "FEWEST_LEAVES_TO_BOUND", 1)
        monkeypatch.setattr(space, "FEWEST_QUERIES_TO_BOUND", 1)
    with threadpool_limits(3):
        yield
