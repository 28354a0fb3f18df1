from contextlib import closing

import pytest

from tests.rig.slurm import Cluster


@pytest.fixture(scope="session")
def running_cluster():
    with closing(Cluster()) as started:
        yield started


@pytest.fixture
def cluster(running_cluster):
    """With an empty queue."""
    yield running_cluster
    running_cluster.clear()


@pytest.fixture
def login(cluster, project):
    """A project whose host is the cluster's login node."""
    return cluster.admit(project)
