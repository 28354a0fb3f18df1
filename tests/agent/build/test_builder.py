"""Real nvcc. Sources are C++ where CUDA adds nothing but seconds."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from gpubench.contract.package import HARNESS
from tests.rig.damage import damage
from tests.rig.executables import BARE_PYTHON

pytestmark = pytest.mark.usefixtures("nvcc")

PRINT = '#include <stdio.h>\n#include "value.h"\nint main() { printf("value=%d\\n", VALUE); }\n'


@pytest.fixture
def small(project):
    describe(project)
    project.write("src/main.cpp", PRINT)
    project.write("src/other.cpp", "int other() { return 1; }\n")
    project.write("include/value.h", "#define VALUE 1\n")
    return project


def describe(project, more=""):
    target = f"{{sources: [src/*.cpp], include: [include], test: [{{}}], {more}}}"
    project.write("kernels/build.yaml", f"targets:\n  t: {target}\n")


def rebuilt(project, *arguments):
    steps = project.json("build", *arguments)["steps"]
    return {step["name"]: step["reason"] for step in steps if step["reason"]}


def value(project):
    return project.run("test").stderr.partition("value=")[2].split()[0]


def test_only_what_changed_is_rebuilt_and_going_back_builds_nothing(small):
    assert rebuilt(small) == dict.fromkeys(["src/main.cpp", "src/other.cpp", "t/t"], "first build")
    assert rebuilt(small) == {}
    os.utime(small.write("include/value.h", "#define VALUE 2\n"), (1577836800, 1577836800))
    assert rebuilt(small) == {"src/main.cpp": "include/value.h changed", "t/t": "objects changed"}
    assert value(small) == "2"
    small.write("include/value.h", "#define VALUE 1\n")
    assert rebuilt(small) == {}
    assert value(small) == "1"


def test_each_reason_for_a_rebuild_is_named(small, nvcc):
    small.run("build")
    small.write("src/other.cpp", "int other() { return 2; }\n")
    assert rebuilt(small)["src/other.cpp"] == "source changed"
    describe(small, "flags: [-DX]")
    assert rebuilt(small)["src/other.cpp"] == "flags changed"
    assert rebuilt(small, "--arch", "sm_90")["src/other.cpp"] == "architecture changed"
    assert rebuilt(small) == {}
    assert rebuilt(small, "--rebuild")["src/other.cpp"] == "asked for"
    small.stub("nvcc", f'[ "$1" = --version ] && echo "release 13.9, V13.9.1" || exec {nvcc} "$@"')
    assert rebuilt(small)["src/other.cpp"] == "compiler changed"


def test_a_new_header_that_hides_the_old_one_is_noticed(small):
    assert value(small) == "1"
    small.write("src/value.h", "#define VALUE 3\n")
    small.write("elsewhere/other.cpp")
    reasons = {"src/main.cpp": "src/value.h appeared", "t/t": "objects changed"}
    assert rebuilt(small) == reasons
    assert value(small) == "3"


def test_a_new_header_that_has_include_asks_for_is_noticed(small):
    probe = '#if __has_include("tuned.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n'
    small.write("include/value.h", probe)
    assert value(small) == "1"
    small.write("include/tuned.h")
    assert value(small) == "2"


def test_a_header_and_a_static_library_that_only_the_host_has_are_dependencies(small):
    outside = small.home / "outside lib"
    outside.mkdir()

    def install(base, offset):
        (outside / "x.h").write_text(f"int base();\n#define VALUE base() + {offset}\n")
        (outside / "x.cpp").write_text(f"int base() {{ return {base}; }}\n")
        subprocess.run("g++ -c x.cpp && ar rcs libx.a x.o", shell=True, cwd=outside, check=True)

    small.write("include/value.h", "#include <x.h>\n")
    describe(small, f"flags: ['-I{outside}'], libs: ['-L{outside}', x]")
    for base, offset in ((10, 1), (10, 2), (20, 2)):
        install(base, offset)
        assert value(small) == str(base + offset)


def test_odd_names_build_in_an_odd_dir(small):
    small.hosts(dir=str(small.home / "gb work, $x"))
    small.write("kernels/build.yaml", "targets: {t: {sources: ['**/*.cpp', '*.cu'], test: {}}}")
    small.write("src/value.h", '#include "../my kernels/größe #1.h"\n')
    small.write("-x.cu", "__global__ void x() {}\n")
    small.write("k[1].cpp")
    for number in "45":
        small.write("my kernels/größe #1.h", f"#define VALUE {number}\n")
        assert value(small) == number


def test_resources_are_shown_for_each_kernel_and_architecture(project):
    project.write(
        "kernels/k/k.cu",
        """
        template <int N> __global__ void tiled(float* x) {
          __shared__ float tile[N];
          tile[threadIdx.x] = x[0]; __syncthreads(); x[1] = tile[3];
        }
        template __global__ void tiled<256>(float*);
        __global__ void __launch_bounds__(1024, 2) hungry(volatile float* x) {
          float held[100];
        #pragma unroll
          for (int i = 0; i < 100; ++i) held[i] = x[i];
        #pragma unroll
          for (int i = 0; i < 100; ++i) x[i] = held[99 - i];
        }
        """,
    )
    steps = project.json("build", "--arch", "sm_90,sm_120")["steps"]
    kernels = {(k["name"], k["arch"]): k for step in steps for k in step["kernels"]}
    assert set(kernels) == {(n, a) for n in ("tiled<256>", "hungry") for a in ("sm_90", "sm_120")}
    tiled, hungry = kernels["tiled<256>", "sm_120"], kernels["hungry", "sm_90"]
    assert (tiled["shared_bytes"], tiled["spill_store_bytes"]) == (1024, 0)
    assert hungry["registers"] == 32
    assert hungry["spill_store_bytes"] > 0
    cached = project.run("build", "k", "--arch", "sm_90", "--arch", "sm_120").stdout
    assert "tiled<256>" in cached
    assert "up to date" in cached


@pytest.mark.parametrize(("arch", "status"), [("sm_120a", 0), ("sm_120f", 0), ("sm_120", 1)])
def test_an_instruction_of_one_family_builds_only_for_its_own_targets(project, arch, status):
    project.write(
        "kernels/k/k.cu",
        """
        __global__ void to_fp4(float x, unsigned short* out) {
          asm("{.reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, %1, %1; mov.b16 %0, {t, t};}"
              : "=h"(*out) : "f"(x));
        }
        """,
    )
    assert ("not supported" in project.run("build", "--arch", arch, expect=status).stderr) == status


def test_device_code_links_across_files_with_rdc(project):
    project.write("kernels/build.yaml", "targets: {k: {rdc: true}}")
    project.write("kernels/k/twice.cu", "__device__ int twice(int x) { return 2 * x; }\n")
    caller = "extern __device__ int twice(int);\n__global__ void k(int* x) { *x = twice(*x); }\n"
    project.write("kernels/k/test.cu", caller + "int main() {}\n")
    assert {"k/test", "libkernels.so"} <= set(rebuilt(project))


def test_errors_have_local_paths_that_an_editor_can_open(ssh_project):
    project = ssh_project
    project.write("kernels/my k/a.cu", '#include "bad.cuh"\n')
    project.write("kernels/my k/bad.cuh", "// 1\n// 2\n__global__ void k() { missing(); }\n")
    said = project.run("build", cwd=project.root / "kernels", expect=1).stderr
    assert '  my k/bad.cuh:3: error: identifier "missing" is undefined' in said
    project.write("kernels/my k/bad.cuh", '// 1\n#include "absent.h"\n')
    evidence = project.json("build", expect=1)["error"]["evidence"]
    assert "In file included from kernels/my k/a.cu:1" in evidence
    assert "\nkernels/my k/bad.cuh:2:10: fatal error: absent.h" in evidence


@pytest.mark.parametrize("command", ["test", "sass", "debug"])
def test_every_command_that_builds_gives_such_paths(project, command):
    project.write("kernels/k/test.cu", "// 1\nint main() { missing(); }\n")
    (project.bin / "gdb").symlink_to("/bin/true")
    said = project.run(command, "k", cwd=project.root / "kernels", expect=1).stderr
    assert '  k/test.cu:2: error: identifier "missing" is undefined' in said


def test_an_error_in_the_harness_has_the_path_of_the_laptops_copy(project):
    project.write("kernels/k/k.cu", "#define Array 1\n#include <gpubench/array.cuh>\n")
    evidence = project.json("build", expect=1)["error"]["evidence"]
    assert f"{HARNESS}/include/gpubench/array.cuh:" in evidence


def test_a_kernel_with_a_name_as_long_as_cutlass_gives_is_readable(project):
    tag = "T" * 1100
    kernel = "template <class T> __global__ void gemm() {}\ntemplate __global__ void gemm<%s>();"
    project.write("kernels/k/k.cu", f"struct {tag};\n{kernel % tag}\n")
    steps = project.json("build")["steps"]
    assert [each["name"] for step in steps for each in step["kernels"]] == [f"gemm<{tag}>"]


def test_a_link_error_names_the_symbol_and_nothing_stale_runs(small):
    assert value(small) == "1"
    small.write("include/value.h", "int nowhere();\n#define VALUE nowhere()\n")
    said = small.run("test", expect=1).stderr
    assert "t/t does not link" in said
    assert "undefined reference to `nowhere()'" in said
    assert "value=" not in said
    assert "libcudart_static" not in said


@pytest.mark.parametrize(("flags", "line"), [("[]", ""), ("[-g]", ":2")])
def test_a_link_error_names_the_sources_and_no_temporary_file(project, flags, line):
    project.write("kernels/build.yaml", f"targets: {{k: {{flags: {flags}}}}}")
    project.write("kernels/k/my k.cu", "int twice() { return 2; }\n")
    main = "int nowhere();\nint twice() { return 1; }\nint main() { return nowhere(); }\n"
    project.write("kernels/k/test.cu", main)
    said = project.json("test", expect=1)["error"]["evidence"]
    assert "kernels/k/my k.cu: in function `twice()'" in said
    assert f"; kernels/k/test.cu{line}: first defined here" in said
    assert "kernels/k/test.cu: in function `main'" in said
    assert not re.search(r"tmpxft|scratch|snapshots", said)


def test_the_cache_keeps_to_its_bound_and_the_job_still_runs(small):
    small.hosts(cache="200KiB")
    for number in "123":
        small.write("include/value.h", f"#define VALUE {number}\n")
        assert value(small) == number
        files = [path for path in (small.dir / ".gpubench/cache").rglob("*") if path.is_file()]
        assert sum(path.stat().st_size for path in files) <= 200 << 10


@pytest.mark.parametrize("name", ["output", "made.json"])
def test_a_damaged_cache_entry_is_built_again(small, name):
    small.run("build")
    for harm in ("emptied", "holed"):
        for file in small.dir.glob(f".gpubench/cache/*/*/{name}"):
            damage(file, harm)
        assert set(rebuilt(small)) == {"src/main.cpp", "src/other.cpp", "t/t"}
    assert rebuilt(small) == {}
    assert value(small) == "1"


def not_cached(project):
    steps = project.json("build")["steps"]
    return {step["name"]: step["not_cached"] for step in steps if step["not_cached"]}


def test_what_no_tool_reads_or_looks_for_rebuilds_nothing(small):
    small.write("include/value.h", '#if !__has_include("tuned.h")\n#define VALUE 1\n#endif\n')
    small.run("build")
    small.write("elsewhere/value.h")
    small.write("include/unused.h")
    small.hosts(env={"UNRELATED": "1", "TERM": "vt100", "TMPDIR": str(small.home)})
    assert rebuilt(small) == {}
    small.hosts(env={"INCLUDES": "-I/nowhere"})
    assert rebuilt(small)["src/main.cpp"] == "$INCLUDES changed"


@pytest.mark.parametrize("hides", [False, True])
def test_a_header_that_is_saved_while_nvcc_runs_is_not_cached(small, nvcc, hides):
    early, late = small.home / "early", small.home / "late"
    for folder in (early, late):
        folder.mkdir()
    (late / "x.h").write_text("#define VALUE 1\n")
    saved, new = (early if hides else late) / "x.h", small.home / "new"
    new.write_text("#define VALUE 2\n")
    save = f"cat {new} >{saved}; touch -d 2020-01-01 {saved}; rm {new}"
    small.stub(
        "nvcc", f'{nvcc} "$@" || exit; case $* in *main.cpp*) [ ! -e {new} ] || {{ {save}; }}; esac'
    )
    small.write("include/value.h", "#include <x.h>\n")
    describe(small, f"flags: [-I{early}, -I{late}]")
    assert "changed while it was being built" in not_cached(small)["src/main.cpp"]
    assert value(small) == "2"


@pytest.mark.parametrize("macro", ["__TIME__", "__TIMESTAMP__"])
def test_a_source_that_uses_the_time_is_not_cached_and_build_says_why(small, macro):
    small.write("src/other.cpp", f"const char* when = {macro};\n")
    small.write("include/value.h", f"#define VALUE 1\n#define UNUSED {macro}\n")
    assert "src/other.cpp is not cached: it uses the date or time" in small.run("build").stderr
    again = rebuilt(small)
    assert again["src/other.cpp"] == "not cached last time"
    assert "src/main.cpp" not in again
    small.hosts(env={"SOURCE_DATE_EPOCH": "0"})
    assert list(not_cached(small)) == (["src/other.cpp"] if macro == "__TIMESTAMP__" else [])


def test_a_tool_whose_reading_cannot_be_seen_is_named_and_not_cached(small):
    static = small.home / "static-c++"
    code = '#include <unistd.h>\nint main(int n, char** v) { execvp(v[0] = "g++", v); }'
    subprocess.run(["gcc", "-static", "-xc", "-", "-o", static], input=code.encode(), check=True)
    small.hosts(ccbin=str(static))
    assert f"what {static} reads cannot be seen" in not_cached(small)["src/main.cpp"]
    small.hosts(ccbin=str(small.stub("bare-c++", 'exec env -i PATH="$PATH" g++ "$@"')))
    assert "g++ reads cannot be seen" in not_cached(small)["t/t"]
    assert value(small) == "1"


def test_a_tool_that_asks_a_server_is_not_cached(small):
    ask = f"socket.socket(socket.AF_UNIX).connect_ex({str(small.home / 'daemon')!r})"
    wrapper = f"#!{BARE_PYTHON} -IS\nimport os, socket, sys\n{ask}\n"
    wrapper += "os.execvp('g++', ['g++', *sys.argv[1:]])\n"
    small.hosts(ccbin=str(small.stub("remote-c++", wrapper)))
    assert "talks to a server" in not_cached(small)["src/main.cpp"]


@pytest.mark.parametrize(
    "wrapper",
    [
        '#!/bin/bash\nset -- "-DVALUE=${chosen}" "$@"\nexec g++ "$@"\n',
        f"#!{BARE_PYTHON} -IS\nimport os, subprocess, sys\n"
        "sys.exit(subprocess.call(['g++', '-DVALUE=' + os.environ['CHOSEN'], *sys.argv[1:]]))\n",
    ],
    ids=["bash", "python"],
)
def test_a_wrapper_script_is_cached_by_the_variables_that_it_names(small, wrapper):
    small.write("include/value.h")
    ccbin = str(small.stub("wrapped-c++", wrapper))
    for number in "12":
        small.hosts(ccbin=ccbin, env={"chosen": number, "CHOSEN": number})
        assert value(small) == number
    assert rebuilt(small) == {}


def test_without_a_tracer_everything_builds_and_nothing_is_cached(small):
    refuse = 'case $* in *tracer.c*) echo "no C here" >&2; exit 1; esac; exec g++ "$@"'
    small.hosts(ccbin=str(small.stub("only-c++", refuse)))
    assert "no C here" in not_cached(small)["src/main.cpp"]
    assert value(small) == "1"


def test_code_for_this_processor_is_not_used_on_another_machine(small):
    describe(small, "flags: [-Xcompiler=-march=native]")
    small.run("build")
    assert rebuilt(small) == {}
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    for record in small.dir.glob(".gpubench/cache/*/*/made.json"):
        record.write_text(record.read_text().replace(boot, "another"))
    assert rebuilt(small)["src/main.cpp"] == "the machine changed"


def test_nvcc_runs_at_low_priority(small, nvcc):
    log = small.home / "priorities"
    small.stub("nvcc", f'case $* in *" -o "*) nice >>{log}; esac; exec {nvcc} "$@"')
    small.run("build", "--jobs", "1")
    assert log.read_text().split() == [str(min(os.nice(0) + 10, 19))] * 3


def test_a_dry_run_names_the_work_and_leaves_the_host_alone(small):
    assert "would build t/t" in small.run("test", "--dry-run").stdout
    assert not small.dir.exists()


def test_a_build_runs_once_and_only_after_its_sync_has_succeeded(ssh_project):
    project, log = ssh_project, ssh_project.folder / "log"
    project.write("kernels/build.yaml", f"targets: {{t: {{make: 'wc -c <big >>{log}'}}}}")
    project.write("big", b"a" * 1_000_000)  # takes rsync, and so a second offer
    project.run("build")
    project.write("big", b"b" * 2_000_000)
    project.stub("rsync", "exit 12")
    project.run("build", expect=3)
    assert log.read_text() == "1000000\n"
    assert not list(project.dir.glob(".gpubench/jobs/*"))
