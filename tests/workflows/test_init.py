"""`init` in projects that have something of their own, and `targets`."""

import json
import re

import pytest

from gpubench.config import targets
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.init import init
from gpubench.workflows.tree.scan import paths_in
from tests.rig.examples import copy_example

MAIN = "int main() {}\n"


def guessed(project):
    """The targets as `init` writes them, with its benches uncommented."""
    done = init(CommandLine((), project.root), project.root)
    assert done.written == ("kernels/build.yaml",)
    targets.load(project.root, paths_in(project.root, ()))
    file = project.root / targets.FILE
    file.write_text(re.sub(r"# (bench:|  - )", r"\1", file.read_text()))
    return targets.load(project.root, paths_in(project.root, ()))


@pytest.mark.parametrize("example", ["cmake", "extension", "triton", "standalone"])
def test_each_example_is_guessed_as_it_is_described(project, example):
    copy_example(project, example)
    (described,) = targets.load(project.root, paths_in(project.root, ())).values()
    (project.root / targets.FILE).unlink()
    (found,) = guessed(project).values()

    def essence(target):
        programs = [(p.path, p.script, p.framework, p.args) for p in target.tests + target.benches]
        return target.cmake, target.extension, target.sources, programs

    assert essence(found) == essence(described)


def test_a_makefile_and_the_programs_that_it_does_not_build(project):
    project.write("Makefile", "all: bench_x\nbench_x: x.cu\n\tnvcc x.cu\ncheck: all\n\t./bench_x\n")
    project.write("x.cu", MAIN)
    project.write("dev/a.cu", '#include "common.h"\n#include "part.cu"\n' + MAIN)
    project.write("dev/common.h", "#include <cublas_v2.h>\n")
    project.write("dev/part.cu")
    project.write("dev/b.cu", "#include <nccl.h>\n" + MAIN)
    project.write("dev/shared.cu")
    project.write("third_party/x/CMakeLists.txt", "project(x)")
    found = guessed(project)
    assert [*found] == ["dev", "project"]
    made = found["project"]
    assert (made.make, made.tests[0].args, made.benches[0].path) == ("make", ("check",), "bench_x")
    assert found["dev"].sources == ["dev/shared.cu", "dev/a.cu", "dev/b.cu"]
    assert found["dev"].libs == ("cublas",)


def test_a_folder_named_kernels_may_belong_to_the_projects_own_build(project):
    lists = "project(Mine)\nadd_executable(bench b.cu)\ntarget_link_libraries(bench nvbench::main)"
    project.write("CMakeLists.txt", lists)
    project.write("kernels/attn/attn.cu")
    (found,) = guessed(project).values()
    assert (found.name, found.benches[0].format) == ("mine", "nvbench")


@pytest.mark.parametrize(
    ("statement", "printed", "case"),
    [
        (
            r'printf("\nblock (%4d) | time %.4f ms\n")',
            "block (  32) | time 0.125 ms",
            "block (  32)",
        ),
        (
            'printf("took (%f) s, %.1f GB/s. size: "\n "%ld")',
            "took (0.125) s, 9.0 GB/s. size: 64",
            "size: 64",
        ),
        (
            'std::cout << "n=" << n << "; took " << std::setw(9) << t * 2 << " us" << std::endl',
            "n=8; took     0.125 us",
            "n=8",
        ),
    ],
)
def test_the_suggested_expression_reads_what_the_program_prints(project, statement, printed, case):
    project.write("a.cu", f"int main() {{ {statement}; }}")
    assert init(CommandLine((), project.root), project.root).guessed[0].bench_to_check
    pattern = re.search(r"rows: '(.*)'", (project.root / targets.FILE).read_text())[1]
    assert re.search(pattern, printed).group("case", "time") == (case, "0.125")


def test_a_preset_an_option_for_cuda_and_programs_that_a_loop_names(project):
    lists = """
        project(p)
        option(P_WITH_CUDA "" OFF)
        option(P_NO_CUDA "" OFF)
        foreach(each copy gemm)
          add_executable(bench_${each} ${each}.cu)
        endforeach()
    """
    project.write("CMakeLists.txt", lists)
    presets = [{"name": "release-base", "hidden": True}]
    presets += [{"name": name} for name in ("debug", "windows-release", "release")]
    project.write("CMakePresets.json", json.dumps({"version": 8, "configurePresets": presets}))
    (found,) = guessed(project).values()
    assert found.cmake.options == ("--preset=release", "-DP_WITH_CUDA=ON")
    assert found.cmake.version == "3.28"
    assert [bench.path for bench in found.benches] == ["bench_copy", "bench_gemm"]


def test_a_script_that_compiles_its_own_kernels_needs_neither_example_nor_harness(project):
    printing = 'print(f"N={n}: ours {a:.3f} ms, torch {b:.3f} ms")'
    project.write("bench.py", f"from torch.utils.cpp_extension import load\n{printing}")
    (found,) = guessed(project).values()
    assert ([test.script for test in found.tests], found.has_scripts) == (["bench.py"], False)
    read = re.search(found.benches[0].rows, "N=4: ours 1.500 ms, torch 2.500 ms").groupdict()
    assert read == {"case": "N=4", "time_ours": "1.500", "time_torch": "2.500"}


def test_it_says_what_it_guessed_and_targets_lists_it(project):
    copy_example(project, "cmake", described=False)
    assert "guessed target scale, from CMakeLists.txt" in project.run("init").stdout
    assert project.json("init")["written"] == []
    (listed,) = project.json("targets")["targets"]
    assert (listed["built_by"], listed["tests"]) == ("cmake", ["scale/ctest"])
    assert re.search(r"scale +cmake +ctest", project.run("targets").stdout)
    assert not project.dir.exists()


def test_a_build_folder_of_the_laptops_is_left_out(project):
    copy_example(project, "cmake", described=False)
    project.write("out/debug/CMakeCache.txt")
    (project.root / "hosts.yaml").unlink()
    command_line = CommandLine((), project.root)
    init(command_line, project.root)
    assert list(command_line.project().exclude) == ["/out/debug/"]


def test_no_example_is_put_beside_the_users_own_kernel(project):
    (project.root / "hosts.yaml").unlink()
    project.write("kernels/rms/test.cu", "#include <gpubench/test.cuh>\n" + MAIN)
    assert project.json("init")["written"] == ["hosts.yaml"]
