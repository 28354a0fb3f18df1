import random

import pytest


@pytest.fixture
def sync_by_rsync():
    """Syncs more than would ride on the agent's pipe, and checks what arrived."""

    def sync(project, *names, **options):
        files = {name: random.randbytes(300 << 10) for name in names or ["data.bin"]}
        for name, content in files.items():
            project.write(name, content)
        project.run("sync", **options)
        assert {name: (project.dir / name).read_bytes() for name in files} == files

    return sync
