import pytest

from gpubench.agent.build.cmake.manifest import Additions, rewritten
from gpubench.contract.arch import Arch

SM_90 = "-gencode=arch=compute_90,code=sm_90"


def flags(own, rule="CUDA_COMPILER__t_Release", archs=("sm_90",), key="FLAGS", **macros):
    build = f"build a$ b$:.o: {rule} /src/a.cu || order\n  {key} = {own}\n"
    text = rewritten(build, "", Additions([*map(Arch.of, archs)], [], macros))
    return text.splitlines()[1].removeprefix(f"  {key} = ").removesuffix(" -Xptxas=-v")


@pytest.mark.parametrize(
    "own",
    [
        "--generate-code=arch=compute_70,code=[compute_70,sm_70]",
        '"--generate-code=arch=compute_70,code=[compute_70,sm_70]"',
        "-gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=sm_80",
        "-arch=native",
        "-arch compute_70 -code sm_70",
    ],
)
def test_the_projects_architectures_give_way_to_the_hosts(own):
    assert flags(f'-O2 {own} -I"a -arch b"') == f'-O2 -I"a -arch b" {SM_90}'
    assert flags(own, archs=()) == own


def test_a_suffix_that_the_project_needs_stays_where_the_card_runs_it():
    assert flags("-arch=sm_90a") == "-gencode=arch=compute_90a,code=sm_90a"
    assert flags("-arch=sm_100a") == SM_90


def test_a_device_link_and_link_time_optimisation_follow():
    rule, key = "CUDA_EXECUTABLE_DEVICE_LINKER__t_", "LANGUAGE_COMPILE_FLAGS"
    assert flags("-arch=sm_70 -dlto", rule, key=key) == f"-dlto {SM_90}"
    assert flags("-gencode=arch=compute_70,code=[lto_70]") == SM_90.replace("=sm_", "=lto_")


def test_without_a_build_type_code_is_optimised_and_keeps_its_asserts():
    assert flags("-Wall", "CXX_COMPILER__t_") == "-Wall -O3"
    assert flags("-O1", "CXX_COMPILER__t_") == "-O1"
    assert flags("-g", "CXX_COMPILER__t_Debug") == "-g"


def test_a_macro_replaces_the_projects_own_and_stays_text():
    found = flags("-DTILE=1 -DTILES=2", "CXX_COMPILER__t_Debug", TILE="f($x, 1)")
    assert found == "-DTILES=2 '-DTILE=f($$x, 1)'"


def test_a_build_for_a_debugger_reaches_host_code_too():
    text = rewritten("build a.o: CXX_COMPILER__t_ a.cpp\n", "", Additions([], ["-g", "-G"], {}))
    assert text.endswith("FLAGS = -g -O0\n")
