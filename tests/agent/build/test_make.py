"""Projects that were laid out before gpubench came along."""

import os

import pytest

pytestmark = pytest.mark.usefixtures("nvcc")

EXISTING = r"""
flags: [-O3, -std=c++17]
include: [third_party/include]
targets:
  lookup:
    sources: [cuda/*.cu]
    test: [{args: [-m, event], fail: "FAILED"}]
    bench: [{args: [-m, event], rows: 'Runtime: +(?P<time>[\d.]+)', unit: s}]
  engine:
    make: bash scripts/build_nvcc.sh
    prepare: python python/gen_refs.py
    test: [{program: build/test_attn, each: tests/refs/*.kdtr}]
    bench: [{program: build/bench, rows: '(?P<case>\S+) (?P<variant>\w+) (?P<time>[\d.]+)', unit: us}]
"""  # noqa: E501


def test_a_project_is_described_and_not_rearranged(ssh_project):
    project = ssh_project
    (project.bin / "python").symlink_to("python3")
    project.write("kernels/build.yaml", EXISTING)
    project.write("third_party/include/dep.h", "#include <stdio.h>\n")
    main = '#include <dep.h>\nint main(int, char** v) { printf("%s Runtime:  0.25\\n", v[2]); }\n'
    project.write("cuda/main.cu", main)
    project.write(
        "scripts/build_nvcc.sh",
        """
        mkdir -p build
        "$NVCC" -arch="$GPUBENCH_ARCH" src/test.cpp -o build/test_attn
        "$NVCC" -arch="$GPUBENCH_ARCH" src/bench.cpp -o build/bench
        """,
    )
    opens = '#include <stdio.h>\nint main(int, char** v) { return !fopen(v[1], "r"); }\n'
    project.write("src/test.cpp", opens)
    times = '#include <stdio.h>\nint main() { puts("S=1 naive 80\\nS=1 flash 20"); }\n'
    project.write("src/bench.cpp", times)
    project.write(
        "python/gen_refs.py",
        """
        import os
        os.makedirs("tests/refs", exist_ok=True)
        for name in "ab":
            open(f"tests/refs/{name}.kdtr", "w")
        """,
    )
    result = project.json("bench")
    processes = result["run"]["hosts"][0]["revisions"][0]["processes"]
    assert [p["name"] for p in processes if (p["kind"], p["status"]) == ("test", "passed")] == [
        "engine/test tests/refs/a.kdtr",
        "engine/test tests/refs/b.kdtr",
        "lookup/test",
    ]
    rows = {r["variant"]: (r["median_us"], r["speedup"]) for r in result["tables"][0]["rows"]}
    assert rows == {"naive": (80, 1), "flash": (20, 4), "time": (250_000, 1)}


@pytest.fixture(params=["mirror", "in place"])
def made(request, project):
    """Its program prints the source and the architecture that it was made from."""
    if request.param == "in place":
        project.hosts(dir=None)
        project.dir = project.root
    project.write(".gitignore", "/out\n")
    project.write("kernels/build.yaml", "targets: {t: {make: make, test: [out]}}")
    recipe = "printf '#!/bin/sh\\necho made from %s for %s' $$(cat source) $$GPUBENCH_ARCH >out"
    project.write("Makefile", f"out: source\n\t{recipe}\n\tchmod +x out\n")
    project.write("source", "one")
    return project


def test_make_never_leaves_stale_code(made):
    assert "made from one for sm_120" in made.run("test").stderr
    os.utime(made.write("source", "two"), (1577836800, 1577836800))
    assert "made from two for sm_120" in made.run("test").stderr
    assert "made from two for sm_90" in made.run("test", "--arch", "sm_90").stderr


def test_make_is_not_run_while_its_programs_are_current(made):
    made.run("build")
    assert made.json("build")["steps"][0]["reason"] == ""
    (made.dir / "out").unlink()
    assert "made from one" in made.run("test").stderr


def test_going_back_to_an_earlier_tree_undoes_what_another_build_made_meanwhile(made):
    made.write("run", "#!/bin/sh\n./out")
    made.write("kernels/build.yaml", "targets: {a: &a {make: make, test: [run]}, b: *a}")
    for target, text in (("a", "one"), ("b", "two"), ("a", "one")):
        os.utime(made.write("source", text), (1577836800, 1577836800))
        assert f"made from {text}" in made.run("test", target).stderr


@pytest.fixture
def sharing(project):
    """Each program prints the settings with which their one object was made."""
    rules = """
        object:
        \techo "$$GPUBENCH_ARCH $$MODE." >$@
        a b: %: %.txt object
        \tprintf '#!/bin/sh\\necho $@ has %s' "$$(cat object)" >$@; chmod +x $@
        """
    project.write("Makefile", rules)
    targets = """
        targets:
          a: {make: make a, test: [./a]}
          b: {make: make b, test: [./b]}
          fast: {make: make b, test: [./b], env: {MODE: fast}}
        """
    project.write("kernels/build.yaml", targets)
    project.write("a.txt")
    project.write("b.txt")
    return project


def test_no_target_gets_objects_that_another_made_with_other_settings(sharing):
    sharing.run("build", "a", "fast")
    assert {step["reason"] for step in sharing.json("build", "a", "fast")["steps"]} == {""}
    sharing.write("a.txt", "edited")
    assert "a has sm_120 ." in sharing.run("test", "a").stderr
    sharing.run("build", "b", "--arch", "sm_90")
    assert sharing.json("build", "a")["steps"][0]["reason"].endswith("with other settings")


def test_a_program_that_a_later_target_has_built_in_another_way_is_not_run(sharing):
    said = sharing.run("test", "b", "fast", expect=1).stderr
    assert "b of b was built again by fast" in said
    assert said.count("b has sm_120 fast.") == 1


@pytest.mark.parametrize("how", ["make: make", "prepare: make"])
def test_a_deleted_source_forces_a_full_rebuild_until_one_succeeds(made, how):
    if made.dir == made.root and how.startswith("prepare"):
        pytest.skip("the files of the user's own checkout keep their dates")
    made.write("kernels/build.yaml", f"targets: {{t: {{{how}, test: [run]}}}}")
    made.write("run", "#!/bin/sh\necho has $(cat out).")
    made.write("Makefile", "out: $(wildcard *.c)\n\ttest ! -e ~/broken\n\tcat $^ >out\n")
    for name in "ab":
        made.write(f"{name}.c", name)
    assert "has ab." in made.run("test").stderr
    (made.root / "b.c").unlink()
    (made.home / "broken").touch()
    made.run("test", expect=1)
    (made.home / "broken").unlink()
    assert "has a." in made.run("test").stderr


def test_a_prepare_that_builds_does_so_for_each_value_of_a_parameter(project):
    project.write("Makefile", "out: source\n\techo took $${GPUBENCH_PARAM_N:-30} us >out\n")
    project.write("source")
    entry = r"{program: cat, args: [out], rows: 'took (?P<time>..)', unit: us, checks_itself: true}"
    project.write("kernels/build.yaml", f"targets: {{t: {{prepare: make, bench: [{entry}]}}}}")

    points = project.json("tune", "t", "--param", "N=10,20")["tuning"]["points"]

    assert {p["values"]["N"]: round(p["time_us"]) for p in points} == {10: 10, 20: 20}
    assert "took 30" in project.run("test").stderr


def test_make_leaves_the_cpu_to_the_service(project):
    project.write("kernels/build.yaml", "targets: {t: {make: 'echo at $(nice)'}}")
    assert f"at {min(19, os.nice(0) + 10)}" in project.run("build").stderr


def test_a_job_that_fails_still_says_that_the_mirror_changed_under_it(project):
    project.write("source", "one")
    project.write("kernels/build.yaml", "targets: {t: {prepare: 'echo >source', test: [none]}}")
    assert "source changed in the mirror" in project.run("test", expect=1).stderr


def test_a_failure_cannot_hide_behind_a_pipe(project):
    project.write(
        "kernels/build.yaml", "targets: {t: {make: 'false | tee log', test: [/bin/true]}}"
    )
    assert "the build of t exited with status 1" in project.run("test", expect=1).stderr
