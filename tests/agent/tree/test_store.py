"""The host's store of trees repairs itself, and stays within its bounds."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from gpubench.agent.tree.kept import Keeper
from gpubench.storage.usage import bytes_on_disk
from tests.rig.damage import HARMS, damage
from tests.rig.disk import Disk
from tests.rig.paced_server import free_port
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

MIB = 1 << 20


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]


def stored_mib(project):
    return sum(path.stat().st_size for path in project.dir.glob(".gpubench/contents/*")) / MIB


@pytest.mark.parametrize("harm", ["truncated", "zeroed"])
def test_all_that_the_host_stores_of_a_tree_may_be_damaged(project, checking, harm):
    checking("echo says $(cat value) $(ls *.txt)")
    for name in ("value", "stays.txt", "goes.txt"):
        project.write(name, f"{name}424242")
    project.run("test")
    state = project.dir / ".gpubench"
    for folder in ("contents", "snapshots", "hashes", "workspaces"):
        for path in files_in(state / folder):
            damage(path, harm)
    damage(state / "mirror.json", harm)
    (project.root / "goes.txt").unlink()

    assert "says value424242 stays.txt\n" in project.run("test").stderr
    assert not (project.dir / "goes.txt").exists()
    assert "value" in json.loads((state / "mirror.json").read_text())["written"]


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_content_is_refilled_for_the_compiler_and_is_not_called_the_hosts(project, harm):
    project.write("a.h", "#define A 424242\n")
    project.run("sync")
    (header,) = project.dir.glob(".gpubench/snapshots/*/a.h")
    damage(header, harm)
    assert project.json("sync")["kept"] == []
    assert header.read_text() == "#define A 424242\n"


def test_damage_that_moved_no_time_is_found_after_a_reboot_or_when_it_is_copied(project):
    project.write("a.h", "424242")
    project.run("sync")
    (header,) = project.dir.glob(".gpubench/snapshots/*/a.h")
    verified = project.dir / ".gpubench/hashes/contents"

    damage(header, "zeroed")
    verified.write_text("boot an-earlier-one")
    project.run("sync")
    assert header.read_text() == "424242"

    damage(header, "zeroed")
    verified.touch()
    (project.dir / "a.h").unlink()
    project.run("sync")
    assert (project.dir / "a.h").read_text() == header.read_text() == "424242"


def test_a_rollback_outlasts_damage_to_the_old_servers_snapshot(project):
    recipe = "{command: 'cat who >~/ran; %s; echo up; exec sleep 600', ready: {log: up}}"
    project.write("who", "first")
    project.write("recipes/app.yaml", recipe % "true")
    project.run("launch", "app")
    damage(next(project.dir.glob(".gpubench/snapshots/*/who")), "zeroed")
    project.write("who", "second")
    project.write("recipes/app.yaml", recipe % "exit 1")
    project.run("launch", "app", "--replace", "--rollback", expect=1)
    assert (project.home / "ran").read_text() == "first"


@pytest.fixture
def ledger(project):
    """After a sync that wrote two files and adopted one. The laptop has changed all three."""
    project.dir.mkdir()
    for name in ("adopted", "theirs"):
        (project.dir / name).write_text(name)
    for name in ("adopted", "edited", "deleted"):
        project.write(name, name)
    project.run("sync")
    project.write("edited", "anew")
    for name in ("adopted", "deleted"):
        (project.root / name).unlink()
    return project.dir / ".gpubench/mirror.json"


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [("mirror.json", ["adopted"]), ("mirror*.json", ["adopted", "deleted", "edited"])],
)
def test_a_damaged_ledger_loses_no_file_and_leaves_no_deleted_one(project, ledger, pattern, kept):
    for path in ledger.parent.glob(pattern):
        damage(path, "zeroed")
    result = project.run("sync", "--json")
    aside = {each["path"]: Path(each["moved_to"]) for each in json.loads(result.stdout)["kept"]}
    assert {name: path.read_text() for name, path in aside.items()} == {k: k for k in kept}
    assert set(os.listdir(project.dir)) == {".gpubench", "hosts.yaml", "edited", "theirs"}
    assert ("mirror.json is damaged" in result.stderr) == (len(kept) > 1)


def test_a_ledger_of_a_later_format_stops_the_sync(project, ledger):
    ledger.write_text('{"format": 99}')
    assert "has format 99" in project.run("sync", expect=2).stderr
    assert ledger.read_text() == '{"format": 99}'
    assert (project.dir / "edited").read_text() == "edited"


def test_a_kept_file_and_its_new_name_reach_the_disk(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.append(os.fstat(fd).st_ino))
    (tmp_path / "mine").write_text("work")
    keeper = Keeper(tmp_path / "state")
    keeper.keep(tmp_path, "mine")
    target = Path(keeper.kept[0].moved_to)
    assert flushed[-2:] == [target.stat().st_ino, target.parent.stat().st_ino]
    assert target.parents[1].stat().st_ino in flushed


def test_the_code_that_a_killed_ab_must_put_back_outlasts_a_short_disk(project):
    recipe = "{command: 'cat who >~/ran; exec python3 -m http.server -b 127.0.0.1 %d', port: %d}"
    project.write("recipes/app.yaml", recipe % ((free_port(),) * 2))
    with Disk(project.dir) as disk:
        project.write("who", "old")
        project.run("launch", "app")
        project.write("who", "variant")
        run = ("--run", "touch ~/running; sleep 600", "--replace")
        process = project.start("ab", "app", "--vary", "env.V=a,b", *run)
        wait_until((project.home / "running").exists)
        (supervisor,) = (
            pid
            for pid, words in project.processes().items()
            if "jobs.supervisor:supervise" in words
        )
        os.kill(supervisor, signal.SIGKILL)
        project.finish(process, expect=3)
        disk.fill(leaving=2 * MIB)
        project.run("sync")
        project.run("ab", "--stop", project.json("runs")["runs"][-1]["id"], expect=3)
        assert (project.home / "ran").read_text() == "old"
        project.run("stop", "app")  # once its disk is unmounted, the rig cannot find it


def test_old_versions_of_a_large_file_are_bounded(project):
    for number in range(9):
        os.truncate(project.write("large.bin", str(number)), 20 * MIB)
        project.run("sync")
        assert stored_mib(project) < 20 + 128
    assert stored_mib(project) > 40  # going back to a recent one sends nothing


def test_old_versions_make_way_when_the_disk_is_short(project):
    with Disk(project.dir) as disk:
        for number in range(4):
            os.truncate(project.write("large.bin", str(number)), 8 * MIB)
            project.run("sync")
        assert stored_mib(project) > 32
        disk.fill(leaving=MIB)
        os.truncate(project.write("large.bin", "last"), 8 * MIB)
        project.run("sync")
        assert stored_mib(project) < 17
        (project.root / "large.bin").unlink()
        disk.fill()
        project.run("sync")
        assert stored_mib(project) < 1


def test_a_deleted_source_that_stays_in_the_mirror_is_named(project):
    for name in ("first.c", "second.c"):
        project.write(name, name)
    project.run("sync")
    (project.root / "first.c").unlink()
    assert "warning" not in project.run("sync").stderr
    (project.root / "second.c").unlink()
    shutil.rmtree(project.dir / ".gpubench")
    assert "warning: you deleted second.c" in project.run("sync").stderr
    assert (project.dir / "second.c").exists()


def test_equal_kept_files_take_their_space_once_and_much_of_it_warns(tmp_path, monkeypatch):
    monkeypatch.setattr("gpubench.agent.tree.kept.LARGE_BYTES", 3 << 19)
    contents, notes, kept = [b"a" * MIB] * 3 + [b"b" * MIB], [], []
    for content in contents:
        assert not notes
        (tmp_path / "data").write_bytes(content)
        (keeper := Keeper(tmp_path)).keep(tmp_path, "data")
        keeper.warn_if_large(notes.append)
        kept.append(Path(keeper.kept[0].moved_to))
    assert [path.read_bytes() for path in kept] == contents
    assert bytes_on_disk([tmp_path / "kept"]) < 3 * MIB
    assert [note.warning for note in notes] == [True]
