"""-D, --env and saved values, through real nvcc."""

import re

import pytest

from gpubench.config import tuned
from gpubench.contract.build import SavedPoint
from tests.rig.benches import harnessed, result

pytestmark = pytest.mark.usefixtures("nvcc")

MAIN = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #define TEXT_(...) #__VA_ARGS__
    #define TEXT(...) TEXT_(__VA_ARGS__)
    int main() { printf("[%s|%s]\n", TEXT(VALUE), getenv("MODE") ? getenv("MODE") : ""); }
"""
AWKWARD = 'Pair<unsigned int,2>("a b,c")'


def printed(project, *arguments):
    return re.search(r"\[(.*\|.*)\]", project.run("test", *arguments).stderr)[1]


def test_a_value_replaces_the_projects_own_for_one_command(project):
    project.hosts(setup="export MODE=usual")
    project.write("main.cpp", MAIN)
    flags = "[-DVALUE=1, -Xcompiler=-Werror]"
    project.write(
        "kernels/build.yaml", f"targets: {{t: {{sources: main.cpp, flags: {flags}, test: [{{}}]}}}}"
    )
    assert printed(project, "-D", f"VALUE={AWKWARD}", "--env", "MODE=a $b") == f"{AWKWARD}|a $b"
    shown = project.run("show").stdout
    assert f"t has VALUE={AWKWARD}, from -D" in shown
    assert "'MODE=a $b'" in shown
    assert printed(project) == "1|usual"


@pytest.mark.parametrize("in_place", [False, True])
def test_an_own_build_that_goes_by_dates_is_never_stale(project, in_place):
    if in_place:
        project.hosts(dir=None, top={"exclude": ["main"]})
    project.write("main.cpp", MAIN)
    own = "{make: '[ main -nt main.cpp ] || $NVCC --cudart=none main.cpp -o main', test: ./main}"
    project.write("kernels/build.yaml", f"targets: {{t: {own}, twin: {own}}}")
    assert printed(project, "t") == "VALUE|"
    assert printed(project, "t", "-D", f"VALUE={AWKWARD}") == f"{AWKWARD}|"
    assert printed(project, "twin") == "VALUE|"
    assert printed(project, "t", "--env", "NVCC_PREPEND_FLAGS=-DVALUE=3") == "3|"


def test_saved_values_go_to_their_kind_of_card_alone_and_are_named(project):
    harnessed(project, "echo [$GPUBENCH_PARAM_A.$GPUBENCH_PARAM_B]", result())
    project.smi.add(name="Old", utilization=10)
    project.smi.add(name="New")
    tuned.save(project.root, "k", SavedPoint("New", "sm_90", {"A": "1", "B": "2"}))

    said = project.run("bench", "--processes", "1", "-D", "B=3").stderr
    assert "[1.3]" in said
    assert "k has A=1, tuned for New in kernels/tuned.yaml; B=3, from -D" in said
    assert "[.]" in project.run("bench", "--processes", "1", "--gpu", "0").stderr
    warnings = project.json("compare", "last~1", "last")["warnings"]
    assert "A and B differ in the parameters of k: A=1 B=3 against none" in warnings

    project.smi.set(cards=[])
    assert project.json("build", "--arch", "sm_90a")["defined"][0]["card"] == "New"
    assert not project.json("build", "--arch", "sm_80")["defined"]


@pytest.mark.parametrize("option", [("-D", "A=`id`"), ("--env", "A"), ("--env", "GPUBENCH_DUTY=1")])
def test_a_bad_value_is_refused_before_anything_is_sent(project, option):
    assert option[0] in project.run("build", *option, expect=2).stderr
    assert not project.dir.exists()


def test_a_name_that_the_project_never_mentions_gets_a_warning(project):
    project.write("kernels/k/k.cpp", "int lanes = LANES;")
    project.write("bench.sh", "echo $GPUBENCH_PARAM_TILE")
    said = project.run("build", "--dry-run", "-DLANE=1", "-DLANES=2", "-DTILE=3").stderr
    assert re.findall(r"no file of the project mentions (\w+)", said) == ["LANE"]
