import pytest

from tests.rig import revisions


@pytest.fixture(scope="session")
def released_tree(tmp_path_factory):
    """The release's package, and the programs with which it tested its harness."""
    pytest.importorskip("pathspec")
    folder = tmp_path_factory.mktemp("release")
    unpacked = revisions.unpack(revisions.RELEASE, folder, "tests/harness/programs")
    return unpacked or pytest.skip("git's history lacks the release")


@pytest.fixture
def release(released_tree):
    """The environment in which a command is the release's."""
    return {"PYTHONPATH": str(released_tree)}
