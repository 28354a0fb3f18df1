"""An output's path holds what the synced tree builds, or nothing. Real nvcc, on C++."""

import subprocess
from pathlib import Path

import pytest

from tests.rig.waiting import wait_until

pytestmark = pytest.mark.usefixtures("nvcc")

MAIN = '#include <stdio.h>\n#include "value.h"\nint main() { printf("%d", VALUE); }\n'


def value(project, number):
    project.write("include/value.h", f"#ifndef VALUE\n#define VALUE {number}\n#endif\n")


@pytest.fixture
def two(project):
    project.write("a/main.cpp", MAIN)
    project.write("kernels/b/b.cpp", "int b() { return 1; }\n")
    described = "targets: {a: {sources: [a/*.cpp], include: [include], test: [{}]}}"
    project.write("kernels/build.yaml", described)
    value(project, 1)
    return project


def built(project, *arguments, **options):
    outputs = project.json("build", *arguments, **options)["outputs"]
    return {output["name"]: Path(output["path"]) for output in outputs}


def prints(path):
    return subprocess.run([path], capture_output=True, text=True).stdout


def test_a_path_stays_the_same_and_is_never_stale(two):
    paths = built(two)
    folder = two.dir / ".gpubench/built"
    assert paths == {"a/a": folder / "a/a", "libkernels.so": folder / "libkernels.so"}
    program, library = paths.values()
    assert prints(program) == "1"
    untouched = library.stat().st_ino, library.stat().st_ctime_ns
    cached = {path: path.stat().st_ctime_ns for path in two.dir.glob(".gpubench/cache/*/*/output")}
    assert str(program) in two.run("build").stdout
    assert {path: path.stat().st_ctime_ns for path in cached} == cached != {}

    two.write("notes.md")
    value(two, 2)
    two.run("sync")
    assert not program.exists()
    assert (library.stat().st_ino, library.stat().st_ctime_ns) == untouched
    assert built(two, "a") == {"a/a": program}
    assert prints(program) == "2"

    two.run("test", "-D", "VALUE=3")
    assert prints(program) == "2"
    assert built(two, "a", "-D", "VALUE=3") == {"a/a": program}
    assert (prints(program), library.exists()) == ("3", False)

    assert built(two) == paths
    program.write_text("overwritten")
    assert built(two) == paths
    assert prints(program) == "2"

    two.write("a/value.h", "#error it hides the other one")
    assert "a/a" not in built(two, expect=1)
    assert not program.exists()


def test_a_build_that_fails_for_a_reason_on_the_host_takes_its_output_away(two):
    header = two.home / "host.h"
    header.write_text("#define VALUE 1")
    two.write("include/value.h", f'#include "{header}"')
    program = built(two, "a")["a/a"]
    header.write_text("#error broken")
    two.run("build", "a", expect=1)
    assert not program.exists()


def test_outputs_are_pulled_and_inspected_by_name(two):
    assert "nothing is built" in two.run("pull", "--built", expect=1).stderr
    two.run("build")
    pulled = two.root / ".gpubench/pulled/box/built"
    assert two.json("pull", "--built")["files"] == [f"{pulled}/a/a", f"{pulled}/libkernels.so"]
    assert prints(pulled / "a/a") == "1"
    two.run("pull", "--built", "libkernels.so", "--to", two.folder / "to")
    assert [path.name for path in (two.folder / "to").iterdir()] == ["libkernels.so"]
    assert "a/a" in two.json("pull", "--built", "c", expect=1)["error"]["evidence"]
    libraries = two.json("inspect", "a/a", "libkernels.so")["libraries"]
    assert [library["name"] for library in libraries] == ["a/a", "libkernels.so"]

    two.write("kernels/b/b.cpp", "int b() { return 2; }\n")
    for command in (("pull", "--built"), ("inspect", "libkernels.so")):
        assert "the project has changed since" in two.run(*command).stderr
    two.run("sync")
    assert "libkernels.so is not built" in two.run("inspect", "libkernels.so", expect=1).stderr


def test_verbose_shows_commands_that_run_fail_or_were_cached(two):
    two.write("include/value.h", "#error no")
    assert "-c ./a/main.cpp -o output\n" in two.run("build", "a", "-v", expect=1).stderr
    value(two, 1)
    assert "$ " not in two.run("build", "a").stderr
    said = two.run("build", "a", "-v").stderr
    assert "-c ./a/main.cpp -o output  # from the cache\n" in said


def own_build(project, script):
    target = f"{{make: '{script}', test: [out/tool]}}"
    project.write("kernels/build.yaml", f"targets: {{own: {target}}}")


def test_another_architecture_replaces_the_output_and_leaves_a_running_copy_alone(project):
    own_build(project, "mkdir -p out; cp /bin/sleep out/tool; echo $GPUBENCH_ARCH >> out/tool")
    path = built(project)["own/tool"]
    with subprocess.Popen([path, "300"]) as running:
        assert built(project, "--arch", "sm_90") == {"own/tool": path}
        assert path.read_bytes().endswith(b"sm_90\n")
        assert running.poll() is None
        running.kill()
    project.run("clean")
    assert not path.exists()


def test_a_build_that_a_sync_has_overtaken_leaves_nothing(project):
    began, go = project.home / "began", project.home / "go"
    own_build(
        project, f"touch {began}; until [ -e {go} ]; do sleep 0.1; done; cp /bin/true out/tool"
    )
    project.write("out/.keep")
    slow = project.start("build")
    wait_until(began.exists, "the build")
    project.write("edited.h")
    syncing = project.start("sync")
    while "waiting for" not in syncing.stderr.readline():
        assert syncing.poll() is None
    go.touch()
    assert "its outputs are not kept" in project.finish(slow).stderr
    project.finish(syncing)
    assert not (project.dir / ".gpubench/built/own/tool").exists()
