"""Programs run in real copies of the tree, and behave there as they would in a checkout."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from gpubench.agent.tree.seal import Seal
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.storage.hashing import read_content
from tests.rig.damage import damage
from tests.rig.privileges import UNPRIVILEGED
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

MAKEFILE = """
$(HOME)/build/a: $(wildcard *.c)
\tmkdir -p $(@D); cat $^ >$@
"""


def reported(project):
    """What the test printed after `says`."""
    return project.run("test").stderr.partition("says ")[2].partition("\n")[0].split()


def serve(project, command, *options, **expect):
    recipe = {"command": f"{command}; echo up; exec sleep 600", "ready": {"log": "^up"}}
    project.write("recipes/app.yaml", json.dumps(recipe))
    return project.json("launch", "app", *options, **expect)


def test_equal_files_are_files_of_their_own(project, checking):
    for name in ("expected.txt", "actual.txt"):
        project.write(name, "42")
    checking("printf 41 >actual.txt; cmp expected.txt actual.txt")
    assert "differ" in project.run("test", expect=1).stderr


@pytest.mark.parametrize("in_place", [False, True])
def test_a_tracked_file_is_put_back_and_kept_while_other_outputs_stay(project, checking, in_place):
    if in_place:
        project.hosts(dir=None)
        project.dir = project.root
    project.write("value", "good")
    project.write("deep/gone", "here")
    checking(
        '[ "$(cat value deep/gone)" = goodhere ]; printf evil >value; rm -r deep\n'
        "mkdir -p empty; echo once >>runs; echo says $(cat runs)"
    )
    first, second = project.run("test").stderr, project.run("test").stderr
    assert "deep/gone was altered in the workspace" in first
    assert "runs was written among the sources" in first
    assert "says once once" in second
    assert "kept the host's value" in second
    assert (project.root / "value").read_text() == (project.dir / "value").read_text() == "good"
    assert next(project.dir.glob(".gpubench/kept/*/value")).read_text() == "evil"


def test_a_test_passes_though_it_leaves_a_folder_that_cannot_be_entered(project, checking):
    project.wrapper = UNPRIVILEGED
    project.write("data/input", "here")
    checking("echo out >data/output; chmod 644 data")
    assert "data/input was altered in the workspace" in project.run("test").stderr


def test_a_deleted_source_is_gone_even_if_a_program_made_it_a_link_or_unreadable(project, checking):
    project.wrapper = UNPRIVILEGED
    for name in ("linked.c", "shut.c", "other.c"):
        project.write(name, name)
    checking("echo says *.c; if [ -e shut.c ]; then ln -sf other.c linked.c; chmod 0 shut.c; fi")
    assert reported(project) == ["linked.c", "other.c", "shut.c"]
    for name in ("linked.c", "shut.c"):
        (project.root / name).unlink()
    assert reported(project) == ["other.c"]
    assert {path.name for path in project.dir.glob(".gpubench/kept/*/*")} == {"linked.c", "shut.c"}


def test_an_edit_moves_only_the_date_of_the_edited_file_and_never_the_path(project, checking):
    project.write("ext.cu", "kernel")
    project.write("OLD.md")
    os.utime(project.write("NOTES.md", "one"), (1e9, 1e9))
    checking("echo says $PWD $(stat -c %i:%.9Y ext.cu) $(stat -c %.9Y NOTES.md)")
    folder, source, notes = reported(project)
    os.utime(project.write("NOTES.md", "two"), (1e9, 1e9))
    (project.root / "OLD.md").unlink()
    after = reported(project)
    assert after[:2] == [folder, source]
    assert float(after[2]) > float(notes)


def test_a_running_job_sees_neither_later_syncs_nor_a_job_beside_it(project, checking):
    gate = project.folder / "gate"
    checking(
        f"if [ $(cat value) = old ]; then touch {gate}.reached\n"
        f"  while [ ! -e {gate} ]; do sleep 0.05; done\n"
        "fi; echo says $(cat value) in $PWD"
    )
    project.write("value", "old")
    job = project.start("test")
    wait_until(Path(f"{gate}.reached").exists)
    project.write("value", "new")
    value, _, folder = reported(project)
    project.run("clean")
    gate.touch()
    said = project.finish(job).stderr
    assert value == "new"
    assert "says old" in said
    assert f"in {folder}" not in said


def test_a_file_that_differed_in_another_workspace_looks_new_to_make(project, checking):
    project.write("Makefile", MAKEFILE)
    checking("make -s; echo says $(cat ~/build/a)")
    project.write("a.c", "one")
    assert reported(project) == ["one"]
    project.write("a.c", "two")
    serve(project, "make")
    assert (project.home / "build/a").read_text() == "two"
    project.write("a.c", "one")
    assert reported(project) == ["one"]


def test_a_recipe_that_runs_make_gets_edits_deletions_and_on_rollback_its_old_code(project):
    built = project.home / "build/a"
    project.write("Makefile", MAKEFILE)
    project.write("b.c", "+b")
    for source in ("one", "two"):
        project.write("a.c", source)
        serve(project, "make; pwd >>~/folders", "--replace")
        assert built.read_text() == f"{source}+b"
    assert len(set((project.home / "folders").read_text().split())) == 1

    (project.root / "b.c").unlink()
    serve(project, "make", "--replace")
    assert built.read_text() == "two"

    project.write("a.c", "broken")
    failed = serve(project, "make; exit 1", "--replace", "--rollback", expect=1)
    assert failed["rolled_back"]["state"] == "ready"
    assert built.read_text() == "two"


def test_a_servers_tracked_log_is_one_file_and_is_left_alone_even_without_its_supervisor(project):
    for name in ("logs/access.log", "package/__init__.py"):
        project.write(name)
    serve(project, "echo GET >>logs/access.log; echo $PPID >~/supervisor")
    (log,) = project.dir.glob(".gpubench/workspaces/*/logs/access.log")
    supervisor = int((project.home / "supervisor").read_text())
    os.kill(supervisor, signal.SIGKILL)
    wait_until(lambda: supervisor not in project.processes())

    assert project.json("sync")["kept"] == []
    project.write("package/__init__.py", "edited")
    project.run("sync")
    project.run("clean")

    assert log.read_text() == "GET\n"
    assert (log.parents[1] / "package/__init__.py").read_text() == ""


def test_each_launch_has_only_its_own_artifacts(project):
    for number in "12":
        command = f"echo {number} >>trace.json; echo up; exec sleep 600"
        recipe = {"command": command, "ready": {"log": "up"}, "artifacts": ["*.json"]}
        project.write("recipes/app.yaml", json.dumps(recipe))
        project.run("launch", "app", "--replace")
    project.run("pull", "--server", "app", "--to", project.folder / "pulled")
    traces = sorted(project.folder.glob("pulled/app/*/out/trace.json"))
    assert [trace.read_text() for trace in traces] == ["1\n", "2\n"]


def test_no_seal_outlasts_a_reboot(tmp_path):
    (tmp_path / "a").write_text("one")
    snapshot = Snapshot(tmp_path, "abc")
    snapshot.path.mkdir(parents=True)
    snapshot.record({"a": read_content(tmp_path / "a")})
    seal = Seal(tmp_path, tmp_path / "hashes.json", ())
    seal.put(snapshot, {"a": (tmp_path / "a").stat()}, read_at_ns=2**63)
    assert seal.holds(snapshot)
    record = tmp_path / "hashes.seal"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"boot": "an earlier one"}))
    assert not seal.holds(snapshot)


def test_modes_that_a_program_left_block_nothing(project, checking):
    project.wrapper = UNPRIVILEGED
    for name in ("shut/deep/a", "frozen/b", "frozen/gone", "c"):
        project.write(name, "one")
    checking(
        "echo says $(cat shut/deep/a frozen/b c); echo more >>c; touch frozen/new\n"
        "if [ ! -e in-the-way ]; then\n"
        "  mkdir -p in-the-way/x; echo mine >in-the-way/x/y; chmod 0 in-the-way/x/y in-the-way/x\n"
        "  chmod 555 in-the-way\n"
        "fi\n"
        'for top in . "$GPUBENCH_DIR"; do chmod 0 $top/shut/deep $top/shut\n'
        "  chmod 555 $top/frozen $top; done; chmod 444 check.sh; chmod 0 c\n"
        "if touch frozen/denied; then exit 1; fi"
    )
    assert reported(project) == ["oneoneone"]
    for name in ("shut/deep/a", "frozen/b", "in-the-way"):
        project.write(name, "two")
    (project.root / "frozen/gone").unlink()
    assert reported(project) == ["twotwoone"]
    assert next(project.dir.glob(".gpubench/kept/*/in-the-way/x/y")).read_text() == "mine\n"
    assert not (project.dir / "frozen/gone").exists()
    project.run("clean")
    assert list(project.dir.glob(".gpubench/workspaces/*")) == []


def test_a_file_in_the_place_of_a_state_folder_is_kept_and_named(project, checking):
    checking("echo says fine")
    assert reported(project) == ["fine"]
    state = project.dir / ".gpubench"
    folders = [path for path in state.iterdir() if path.is_dir() and path.name != "kept"]
    assert {"workspaces", "snapshots", "jobs"} <= {folder.name for folder in folders}
    for folder in folders:
        shutil.rmtree(folder)
        folder.write_text(folder.name)
    said = project.run("test").stderr
    assert "says fine" in said
    for folder in folders:
        assert f"{folder} was no folder" in said
        assert next(state.glob(f"kept/*/{folder.name}")).read_text() == folder.name


def test_data_that_only_the_host_has_is_found_through_gpubench_dir(project, checking):
    checking('[ ! -e weights ]; cat "$GPUBENCH_DIR/weights"')
    project.dir.mkdir()
    (project.dir / "weights").write_text("405 GB")
    assert "405 GB" in project.run("test").stderr


def test_what_a_compiled_program_writes_beside_itself_is_kept(project, nvcc):
    project.write("kernels/build.yaml", "targets: {t: {sources: [kernels/t/test.c], test: [{}]}}")
    project.write(
        "kernels/t/test.c",
        "#include <stdio.h>\n"
        'int main(int n, char** v) { char p[4096]; snprintf(p, sizeof p, "%s.csv", v[0]);\n'
        '  fputs("figures", fopen(p, "w")); return 1; }\n',
    )
    said = project.run("test", expect=1).stderr
    (kept,) = (path for path in project.dir.glob(".gpubench/kept/**/*") if path.is_file())
    assert kept.read_text() == "figures"
    assert str(kept) in said


def test_a_write_to_the_library_reaches_neither_a_server_nor_the_next_launch(project, nvcc):
    project.write("kernels/t/answer.cpp", 'extern "C" int answer() { return 42; }')
    project.write("kernels/t/test_spoil.py", "import os\nopen(os.environ['GPUBENCH_LIB'], 'w')")
    serve(project, "true", "--set", "kernels=t")
    project.run("test")
    launches = project.home.glob(".local/state/gpubench/*/servers/app/*/libkernels.so")
    (served,), (built,) = launches, project.dir.glob(".gpubench/libraries/*")
    assert served.read_bytes().startswith(b"\x7fELF")
    served.write_bytes(b"")
    assert built.read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("loss", ["deleted", "damaged"])
def test_a_server_is_not_stopped_for_a_rollback_that_could_not_happen(project, loss):
    project.write("value", "old")
    pid = serve(project, "true")["server"]["pid"]
    project.write("value", "new")
    project.run("sync")
    if loss == "deleted":
        shutil.rmtree(project.dir / ".gpubench")
    for path in project.dir.glob(".gpubench/snapshots/*/value"):
        if path.read_text() == "old":
            damage(path, "zeroed")
    for options in (["--dry-run"], []):
        refused = serve(project, "exit 3", "--replace", "--rollback", *options, expect=4)
        assert "could not be rolled back" in refused["error"]["what"]
    assert [(s["state"], s["pid"]) for s in project.json("ps")["servers"]] == [("ready", pid)]
    serve(project, "true", "--replace")
