"""Real CMake and ninja. The project is in C where CUDA adds nothing but seconds."""

import os
import re
import shutil
import subprocess

import pytest

from tests.rig import tools
from tests.rig.benches import processes, rows
from tests.rig.examples import copy_example, edit, rebuilt, single_tests
from tests.rig.project import Project
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.usefixtures("nvcc", "cmake")

LISTS = """
cmake_minimum_required(VERSION 3.16)
project(p C)
set(GIVEN 1 CACHE STRING "")
file(READ read.txt READ)
configure_file(config.h.in config.h)
add_custom_command(OUTPUT made.h COMMAND sed s/X/MADE/ < ${PROJECT_SOURCE_DIR}/made.in > made.h)
file(GLOB SOURCES src/*.c)
add_executable(show ${SOURCES} made.h)
target_include_directories(show PRIVATE first second ${PROJECT_BINARY_DIR} $ENV{HOME}/include)
"""
MAIN = """
#include <stdio.h>
#include "config.h"
#include "made.h"
#include "value.h"
#include "host.h"
#ifndef MACRO
#define MACRO 1
#endif
__attribute__((weak)) int extra() { return 1; }
int main() { printf("seen=%d%d%d%d%d%d%d\\n", GIVEN, READ, MADE, VALUE, HOST, MACRO, extra()); }
"""
TARGET = """
targets:
  p:
    cmake: {source: ., options: [%s]}
    test: [show]
    bench: [{program: show, rows: 'seen=(?P<time>\\d+)', unit: us}]
"""


@pytest.fixture(scope="session")
def cmake():
    return tools.need("cmake"), tools.need("ninja")


def fill(project):
    project.write("CMakeLists.txt", LISTS)
    project.write("config.h.in", "#define GIVEN @GIVEN@\n#define READ @READ@\n")
    project.write("read.txt", "1")
    project.write("made.in", "#define X 1\n")
    project.write("second/value.h", "#define VALUE 1\n")
    project.write("src/main.c", MAIN)
    project.write("src/other.c", "int other;\n")
    project.write("kernels/build.yaml", TARGET % "")
    (project.home / "include").mkdir()
    (project.home / "include/host.h").write_text("#define HOST 1\n")
    return project


def seen(project, *arguments):
    return re.search(r"seen=(\d+)", project.run("test", *arguments).stderr)[1]


def test_only_what_changed_is_built_again(project):
    assert {*rebuilt(fill(project))} == {"p", "p/made.h", "src/main.c", "src/other.c", "p/show"}
    project.write("src/other.c", "int other = 2;\n")
    assert rebuilt(project) == {"src/other.c": "src/other.c changed", "p/show": "objects changed"}
    assert rebuilt(project) == {}
    assert not (project.root / "compile_commands.json").is_symlink()
    edit(project, "CMakeLists.txt", "project(p C)", "project(p C) # a comment")
    assert rebuilt(project) == {"p": "CMakeLists.txt changed"}
    (program,) = project.dir.glob(".gpubench/workspaces/*.built/*/show")
    program.write_bytes(b"")
    assert rebuilt(project) == {"p/show": "p/show changed"}

    project.write("src/other.c", "// one\nint other = ;\n")
    error = project.json("build", expect=1, cwd=project.root / "src")["error"]
    assert error["what"] == "src/other.c does not compile"
    assert error["evidence"].startswith("other.c:2:")
    assert error["evidence"].count("error:") == 1
    edit(project, "CMakeLists.txt", "file(GLOB", "nonsense(GLOB")
    error = project.json("build", expect=1, cwd=project.root / "src")["error"]
    assert f"{project.root}/CMakeLists.txt:7: CMake Error (nonsense)" in error["evidence"]
    edit(project, "CMakeLists.txt", "nonsense(", "find_package(Absent REQUIRED) #")
    assert "where the host has Absent" in project.json("build", expect=1)["error"]["fix"]

    project.run("clean")
    assert not program.exists()
    assert not list(project.dir.glob(".gpubench/kept/*"))


def test_what_cmake_and_ninja_would_miss_is_rebuilt(make_project):
    project = fill(make_project("openssh"))
    project.hosts(dir=str(project.home / "my mirror"))
    assert seen(project) == "1111111"
    # A dependency that is not declared, a header that shadows another, and one with an old date.
    project.write("made.in", "#define X 2\n")
    assert seen(project) == "1121111"
    (header := project.home / "include/host.h").write_text("#define HOST 2\n")
    os.utime(header, (0, 0))
    assert seen(project) == "1121211"
    project.write("first/value.h", "#define VALUE 2\n")
    assert seen(project) == "1122211"
    # What CMake reads or lists without noting it, and a default that its cache would keep.
    project.write("read.txt", "2")
    assert seen(project) == "1222211"
    project.write("src/extra.c", "int extra() { return 2; }\n")
    assert seen(project) == "1222212"
    (project.root / "src/extra.c").unlink()
    edit(project, "CMakeLists.txt", "GIVEN 1", "GIVEN 2")
    assert seen(project) == "2222211"
    # One name is the project's option, and the other a macro.
    assert seen(project, "-D", "GIVEN=3", "-D", "MACRO=3") == "3222231"
    assert seen(project) == "2222211"
    # CMake itself takes over a file that a custom command made.
    written = 'file(WRITE ${PROJECT_BINARY_DIR}/made.h "#define MADE 4") #'
    edit(project, "CMakeLists.txt", "add_custom_command", written)
    assert seen(project) == "2242211"
    edit(project, "CMakeLists.txt", "(show ", "(renamed ")
    (gone,) = processes(project.json("test", expect=1))
    assert gone["reason"].endswith("the programs that CMake built: renamed")
    edit(project, "CMakeLists.txt", "configure_file", "# configure_file")
    assert "config.h: No such file" in project.run("build", expect=1).stderr


def test_headers_and_options_may_name_a_package_of_the_hosts_python(project):
    fill(project).hosts(env={"PYTHONPATH": str(project.home)})
    (project.home / "dep").mkdir()
    (project.home / "include").rename(project.home / "dep/headers")
    (project.home / "dep/number").write_text("7")
    edit(project, "CMakeLists.txt", "read.txt", "${FILE}")
    options = "'-DFILE=dep:number', '-DURL=https://example.org', '-DTEXT=no:such'"
    project.write("kernels/build.yaml", TARGET % options + "    include: ['dep:headers']\n")
    assert seen(project) == "1711111"


def test_a_generator_that_was_just_rebuilt_runs_again_though_nothing_depends_on_it(project):
    fill(project).write("gen.c", '#include <stdio.h>\nint main() { puts("#define X 1"); }\n')
    edit(project, "CMakeLists.txt", "add_custom", "add_executable(gen gen.c)\nadd_custom")
    edit(
        project,
        "CMakeLists.txt",
        "sed s/X/MADE/ < ${PROJECT_SOURCE_DIR}/made.in",
        "gen | sed s/X/MADE/",
    )
    assert seen(project) == "1111111"
    edit(project, "gen.c", "X 1", "X 2")
    assert seen(project) == "1121111"


def test_what_a_step_has_copied_or_cmake_has_unpacked_follows_the_tree(project):
    lists = """
        cmake_minimum_required(VERSION 3.16)
        project(p NONE)
        include(FetchContent)
        FetchContent_Declare(dep URL ${PROJECT_SOURCE_DIR}/dep.tar)
        FetchContent_MakeAvailable(dep)
        add_custom_target(data ALL ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/data a)
        enable_testing()
        add_test(show sh -c "echo seen=$(cat ${dep_SOURCE_DIR}/value */*.digit)")
    """
    project.write("CMakeLists.txt", lists)
    project.write("kernels/build.yaml", "targets: {p: {cmake: ., test: [{ctest: [-V]}]}}")
    project.write("data/first.digit", "2")
    project.write("data/second.digit", "3")

    def pack(value):
        (project.folder / "value").write_text(value)
        shutil.make_archive(project.root / "dep", "tar", project.folder, "value")

    pack("1")
    assert seen(project) == "123"
    pack("4")
    (project.root / "data/first.digit").unlink()
    assert seen(project) == "43"
    edit(project, "CMakeLists.txt", "/data a)", "/data b)")
    assert seen(project) == "43"


def test_programs_that_will_run_are_built_and_so_is_an_external_project(project):
    lists = """
        cmake_minimum_required(VERSION 3.16)
        project(p C)
        include(ExternalProject)
        ExternalProject_Add(dep SOURCE_DIR ${PROJECT_SOURCE_DIR}/dep
            CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=${PROJECT_BINARY_DIR} BUILD_BYPRODUCTS value.h)
        foreach(name show tested unused)
            add_executable(${name} EXCLUDE_FROM_ALL ${name}.c)
            add_dependencies(${name} dep)
        endforeach()
        target_include_directories(show PRIVATE ${PROJECT_BINARY_DIR})
        enable_testing()
        add_test(NAME tested COMMAND tested)
    """
    for path, text in {
        "CMakeLists.txt": lists,
        "dep/CMakeLists.txt": "project(dep NONE)\ninstall(FILES value.h DESTINATION .)",
        "dep/value.h": '"seen=1"',
        "show.c": '#include <stdio.h>\nint main() { puts(\n#include "value.h"\n); }',
        "tested.c": "int main() {}",
        "unused.c": "#error",
        "kernels/build.yaml": "targets: {p: {cmake: ., test: [show, {ctest: []}]}}",
    }.items():
        project.write(path, text)
    assert seen(project) == "1"
    project.write("dep/value.h", '"seen=22"')
    said = project.run("test").stderr
    assert "seen=22" in said
    assert "warning:" not in said


def test_a_step_that_was_interrupted_runs_again(project):
    slow = "echo '#define MADE 5' > made.h; touch ~/began; while [ -e ~/hold ]; do sleep .1; done"
    fill(project).write("made.sh", f"{slow}; echo '#define MADE 6' > made.h")
    edit(project, "CMakeLists.txt", "sed s/X/MADE/ < ", "sh ")
    edit(project, "CMakeLists.txt", "made.in > made.h", "made.sh")
    (project.home / "hold").touch()
    building = project.start("build")
    wait_until((project.home / "began").exists, timeout_s=600)
    building.send_signal(2)
    project.finish(building, expect=130)
    (project.home / "hold").unlink()
    assert seen(project) == "1161111"


def test_a_built_program_keeps_its_library_when_a_later_command_builds_another(project):
    lists = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_library(value SHARED value.c)"
    program = "add_executable(show main.c)\ntarget_link_libraries(show value)"
    project.write("CMakeLists.txt", f"{lists}\n{program}")
    project.write("value.c", "int value = GIVEN;")
    project.write("main.c", "extern int value; int main() { return value; }")
    project.write("kernels/build.yaml", TARGET % "")
    project.run("build", "-D", "GIVEN=7")

    project.run("test", "-D", "GIVEN=0")

    assert subprocess.run([project.dir / ".gpubench/built/p/show"]).returncode == 7


def test_another_revision_has_a_build_of_its_own(project):
    git = ["git", "-C", fill(project).root, "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], check=True)
    project.write("kernels/build.yaml", TARGET % "-DGIVEN=2")
    run = project.json("bench", "--against", "HEAD")["run"]
    benches = (revision["processes"][-1] for revision in run["hosts"][0]["revisions"])
    times = [bench["cases"][0]["variants"][0]["samples_us"] for bench in benches]
    assert times == [[2111111], [1111111]]


def test_tune_searches_an_option_of_the_projects_and_a_macro(project):
    result = fill(project).json("tune", "p", "--param", "GIVEN=9,5", "--param", "MACRO=2")
    assert result["best"] == {"GIVEN": 5, "MACRO": 2}


def test_ctest_judges_each_test(project):
    project.write("kernels/build.yaml", "targets: {p: {cmake: .}}")
    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.19)
        project(p NONE)
        enable_testing()
        add_test(passes true)
        add_test(meant_to_fail false)
        add_test(fails sh -c "echo wrong sum && false")
        add_test(skips sh -c "echo no card && exit 9")
        add_test(skips_inside echo "[  PASSED  ] 0 tests.")
        add_test(disabled false)
        add_test(missing /no/such/program)
        add_test(NAME "crashes (late)" COMMAND sh -c "echo case 1 ok && kill -SEGV $$")
        add_test(hangs sleep 60)
        add_test(says_otherwise echo fine)
        set_tests_properties(hangs PROPERTIES TIMEOUT 0.2)
        set_tests_properties(says_otherwise PROPERTIES PASS_REGULAR_EXPRESSION right)
        set_tests_properties(meant_to_fail PROPERTIES WILL_FAIL ON)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 9)
        set_tests_properties(disabled PROPERTIES DISABLED ON)
        """,
    )
    assert single_tests(project.json("test", expect=1)) == {
        "passes": ("passed", ""),
        "meant_to_fail": ("passed", ""),
        "fails": ("failed", "wrong sum"),
        "skips": ("skipped", "no card"),
        "skips_inside": ("skipped", "GoogleTest: 0 passed"),
        "disabled": ("skipped", "disabled"),
        "missing": ("failed", "Unable to find executable"),
        "crashes (late)": ("failed", "SEGFAULT, after: case 1 ok"),
        "hangs": ("failed", "Timeout"),
        "says_otherwise": ("failed", "Required regular expression not found, after: fine"),
    }
    assert "tests: 2 passed, 5 failed, 3 skipped" in project.run("show").stdout
    for pattern, status in (("passes", "passed"), ("skips", "skipped")):
        assert project.json("test", "p", "--", "-R", pattern)["run"]["status"] == status
    assert "no test matches" in project.run("test", "p", "--", "-R", "none", expect=2).stderr


def test_the_example_builds_on_a_host_without_cmake(tmp_path):
    """From `init` on, with the wheels that scripts/test has fetched as the package index."""
    wheels = tools.need("wheels")
    with Project(tmp_path, "openssh") as project:
        copy_example(project, "cmake", described=False)
        edit(project, "CMakeLists.txt", "project(", "set(CMAKE_CUDA_ARCHITECTURES 35)\nproject(")
        edit(project, "CMakeLists.txt", "find_package(gpubench", "#")  # it is slow to compile
        project.hosts(arch="sm_120a")
        project.stub("cmake", "echo cmake version 3.16.3")
        project.stub("ninja", "exit 127")
        assert [each["name"] for each in project.json("init")["guessed"]] == ["scale"]

        project.env |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
        offline = project.json("build", expect=3)["error"]
        assert offline["what"].startswith("box has no cmake 3.21 or newer, and pip could not")
        project.env["PIP_FIND_LINKS"] = str(wheels)
        result = project.json("test")
        assert single_tests(result)["grid"] == ("passed", "")
        (kernel,) = result["run"]["hosts"][0]["revisions"][0]["kernels"]
        assert (kernel["name"], kernel["arch"]) == ("scale_kernel", "sm_120a")
        assert kernel["registers"]

        # The laptop keeps the wheels, and so needs no index for a host that has lost them.
        del project.env["PIP_FIND_LINKS"]
        shutil.rmtree(project.home / ".cache/gpubench/tools")
        shutil.copy(tools.CHECKOUT / "examples/cmake/kernels/build.yaml", project.root / "kernels")
        result = project.json("bench", "scale/plain")
        assert processes(result)[-1]["reason"] == "there is no GPU"
        assert rows(result) == []
