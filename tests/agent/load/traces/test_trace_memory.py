import os
import shutil
import subprocess

import pytest

from gpubench.agent.load.traces.trace_folder import TraceWriter
from gpubench.agent.load.traces.trace_memory import _room_of
from gpubench.agent.process.memory import room_in_cgroups
from tests.rig.serving import TRACE


@pytest.mark.parametrize(
    ("membership", "top", "limit", "figures"),
    [
        ("0::/box/server\n", "", "memory.max", "anon 300\nfile 500\nshmem 100\n"),
        (
            "5:cpu,cpuacct:/other\n4:memory:/box/server\n",
            "memory",
            "memory.limit_in_bytes",
            "rss 1\ntotal_cache 500\ntotal_rss 300\ntotal_shmem 100\n",
        ),
    ],
)
def test_a_containers_limit_counts_and_its_cached_files_do_not(
    tmp_path, membership, top, limit, figures
):
    for folder, value in (("box/server", "max\n"), ("box", "1000\n")):
        (tmp_path / top / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / top / folder / limit).write_text(value)
        (tmp_path / top / folder / "memory.stat").write_text(figures)
    assert list(room_in_cgroups(membership, tmp_path)) == [600]


def test_the_free_space_that_counts_is_in_the_servers_own_temporary_folder(tmp_path, monkeypatch):
    plenty = shutil.disk_usage(tmp_path)._replace(free=1 << 40)
    usage = {tmp_path: plenty._replace(free=1000)}
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage.get(path, plenty))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        ["/bin/sh", "-c", "echo; read _"], env={"TMPDIR": str(tmp_path)}, **pipes
    ) as it:
        it.stdout.readline()
        assert _room_of(TraceWriter(os.geteuid(), it.pid)) == 4000


@pytest.mark.slow
def test_a_recording_with_stacks_ends_before_it_costs_too_much_and_keeps_its_trace(project, paced):
    server = paced(trace=TRACE, tpot_ms=5)
    project.hosts(service={"url": server.url, "engine": "sglang"})
    load = ("--concurrency", 16, "--output-len", 200, "--max-memory", "1MiB")
    bounded = project.run("profile", "service", "--force", "--stacks", *load).output
    assert "the recording was cut short after" in bounded
    assert "unrolled_elementwise_kernel" in bounded
    assert server.requests()[-1]["path"] == "/stop_profile"
