"""What cannot be made again is on the disk in time, by the order of the real system calls."""

import os
import re
from pathlib import Path

import pytest

from tests.rig import stubborn, tools
from tests.rig.host_files import install, pulled, put

_CALL = re.compile(r"^\d+ +(fsync|syncfs|rename|p?write|unlink|openat)\w*\((.*)", re.MULTILINE)


class Trace:
    """The calls of one command, and of its host's processes, in order."""

    def __init__(self, project, *arguments):
        log, calls = (
            project.folder / "trace",
            "fsync,syncfs,write,pwrite64,openat,/^rename,/^unlink",
        )
        options = ["-f", "--seccomp-bpf", "-y", "-s", "24", "-e", f"trace={calls}", "-o", log]
        project.wrapper = [tools.need("strace"), *options]
        self.result = project.json(*arguments)
        project.wrapper = []
        self._calls = _CALL.findall(log.read_text())

    def at(self, name, text):
        """The position of the last such call."""
        return max(n for n, call in enumerate(self._calls) if call[0] == name and text in call[1])

    def count(self, name):
        return sum(call[0] == name for call in self._calls)

    @property
    def answer(self):
        return self.at("write", r'"{\"ok\": true')

    def is_flushed(self, path, after, before):
        calls = self._calls[after:before]
        own = any(name == "fsync" and f"<{path}>" in rest for name, rest in calls)
        return own or any(name == "syncfs" for name, _ in calls)  # a test has one file system

    def assert_published(self, path, before):
        """Each file after its last write and before the rename, and then the folder's names."""
        renamed = self.at("rename", f'"{path}"')
        draft = Path(re.search(r'"(.*?)"', self._calls[renamed][1])[1])
        for each in (path, *path.rglob("*")):
            drafted = draft / each.relative_to(path)
            writes = (n for n, call in enumerate(self._calls) if self._writes(call, drafted))
            assert self.is_flushed(drafted, max(writes, default=0), renamed), each
        assert self.is_flushed(path.parent, renamed, before)

    @staticmethod
    def _writes(call, path):
        return call[0].endswith("write") and f"<{path}>" in call[1]


@pytest.fixture
def tested(project, nvcc):
    project.hosts(arch="sm_120")
    project.write("check", "#!/bin/sh\necho fine; echo 42 >$GPUBENCH_OUT/answer")
    project.write("kernels/build.yaml", "targets: {job: {test: [./check]}}")
    project.run("sync")
    return project


def test_a_run_is_on_the_disk_before_the_host_may_delete_its_copy(tested):
    trace = Trace(tested, "test")
    folder, collected = Path(trace.result["folder"]), trace.at("openat", '/collected"')
    assert list(folder.glob("out/*/answer"))
    trace.assert_published(folder, before=collected)
    assert trace.is_flushed(folder.parents[1], trace.at("openat", "journal.jsonl"), collected)


def test_a_detached_jobs_files_are_on_the_disk_before_its_journal_says_that_it_has_ended(tested):
    trace = Trace(tested, "test", "--detach")  # strace waits for the supervisor too
    assert not stubborn.on_host(tested)
    folder = tested.dir / ".gpubench/jobs" / trace.result["run"]
    trace.assert_published(folder / "job.json", before=trace.answer)
    assert trace.is_flushed(folder.parent, 0, trace.answer)
    ended = trace.at("write", r"\"Finished\"")
    for path in (*folder.glob("out/**/*"), folder / "out"):
        assert trace.is_flushed(path, trace.at("write", "/answer>"), ended)
    assert trace.is_flushed(folder / "journal.jsonl", ended, None)


def test_pulled_files_and_the_originals_of_patches_are_on_the_disk_in_time(project):
    theirs = install(project, {"engine/__init__.py": "old"}) / "engine/__init__.py"
    mine = pulled(project) / "engine/__init__.py"
    trace = Trace(project, "pull", "engine:__init__.py")
    for path in (mine, *project.root.glob(".gpubench/sources/*")):
        trace.assert_published(path, before=trace.answer)
    assert all(trace.is_flushed(folder, 0, trace.answer) for folder in mine.parents[:4])

    put(mine.parent, {mine.name: "new"})
    trace = Trace(project, "push", mine)
    original = Path(trace.result["original"])
    (record,) = original.parents[1].glob("*.json")
    for path in (original, record):
        trace.assert_published(path, before=trace.at("rename", f'"{theirs}"'))
    trace.assert_published(theirs, before=trace.answer)

    trace = Trace(project, "push", "--revert", mine)
    trace.assert_published(theirs, before=trace.at("unlink", os.fspath(record)))


def test_many_pulled_files_share_their_waits_for_the_disk_and_are_on_it_in_time(project):
    names = [f"out/{number}" for number in range(150)]
    put(project.dir, {name: name for name in names})
    trace = Trace(project, "pull", "out")
    records = list(project.root.glob(".gpubench/sources/*"))
    assert len(records) == len(names)
    for path in (*(pulled(project) / name for name in names), *records):
        trace.assert_published(path, before=trace.answer)
    assert trace.count("fsync") + trace.count("syncfs") < 30
