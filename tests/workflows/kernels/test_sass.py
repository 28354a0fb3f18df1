"""Real nvcc and nvdisasm, for sm_120 and without a card."""

import json
import re
import shutil
import subprocess

import pytest

from gpubench.contract.places import tree_path
from gpubench.results import assembly
from tests.rig import tools

SOURCE = r"""
#include "inner.cuh"
__global__ void matrix(float* c, unsigned a) {
  float d[4] = {};
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
      " {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a));
  c[threadIdx.x] = d[0] + d[3];
}
__global__ void matrix_copy(float* c, int n) {
  __shared__ float s[64];
  float own[32];
#pragma unroll 1
  for (int i = 0; i < 32; ++i) own[i] = fetch(c + i);
  s[threadIdx.x] = own[n];
  __syncthreads();
  c[0] = s[n];
}
"""
INNER = "__device__ inline float fetch(const float* p) { return __ldg(p); }\n"
MATRIX = {"matrix": 1, "loads": 0, "stores": 1, "shared": 0, "local": 0, "barriers": 0}
COPY = {"matrix": 0, "loads": 1, "stores": 1, "shared": 2, "local": 2, "barriers": 1}


@pytest.fixture
def nvdisasm():
    return tools.need("nvdisasm")


def write(project):
    project.write("kernels/k/k.cu", SOURCE)
    project.write("kernels/k/inner.cuh", INNER)


def assert_counted_and_placed(document):
    matrix, copy = document["kernels"]
    assert (matrix["name"], matrix["arch"], copy["name"]) == ("matrix", "sm_120", "matrix_copy")
    assert matrix["counts"].items() >= MATRIX.items()
    assert copy["counts"].items() >= COPY.items()
    (load,) = (each for each in copy["instructions"] if each["kind"] == "loads")
    assert (load["file"], load["line"], load["source"]) == ("kernels/k/inner.cuh", 1, INNER.strip())


def test_machine_code_has_its_lines_its_counts_and_its_changes(project, nvcc, nvdisasm, cuobjdump):
    write(project)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for words in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "first")):
        subprocess.run([tools.need("git"), *words], cwd=project.root, check=True)
    (project.bin / "nvdisasm").symlink_to(nvdisasm)
    done = project.run("sass", "k", "--json")
    assert "this machine's" not in done.stderr
    document = json.loads(done.stdout)
    assert_counted_and_placed(document)

    # It is the code of an ordinary build, as NVIDIA's own tool lists it.
    (library,) = project.json("build")["outputs"]
    command = [cuobjdump, "-sass", "-fun", document["kernels"][0]["symbol"], library["path"]]
    env = {"PATH": str(nvdisasm.parent)}
    dump = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    theirs = [" ".join(found.split()) for found in re.findall(r"/\*\w{4}\*/(.*);", dump)]
    ours = [each["text"] for each in document["kernels"][0]["instructions"]]
    assert ours == theirs[: theirs.index("EXIT") + 1]

    project.write("kernels/k/k.cu", "\n\n" + SOURCE.replace("c[0] =", "c[9] = c[0] ="))
    shown = project.run("sass", "k", "--against", "HEAD").stdout
    assert re.search(r"^@@ kernels/k/k.cu:\d+ .*\n(.*\n)*\+ +STG", shown, re.MULTILINE)
    assert re.search(r"matrix_copy .* 1 → 2 ", shown)
    assert "1 of 2 differ from HEAD" in shown


def test_a_host_without_a_disassembler_uses_the_laptops_and_ptx_needs_none(
    ssh_project, nvcc, nvdisasm
):
    write(ssh_project)
    ssh_project.stub("nvdisasm", "echo \"Cannot decode architecture 'SM120'\" >&2; exit 1")
    done = ssh_project.run("sass", "k", "matrix")
    assert "using this machine's nvdisasm" in done.stderr
    assert re.search(r"// kernels/k/k.cu:\d+  .*\n(.*\n)* +\w{4}  HMMA", done.stdout)
    assert "matrix_copy" not in done.stdout
    shutil.copy(ssh_project.bin / "nvdisasm", ssh_project.client_bin)
    assert "--ptx" in ssh_project.json("sass", "k", expect=3)["error"]["fix"]
    assert_counted_and_placed(ssh_project.json("sass", "k", "--ptx"))
    error = ssh_project.json("sass", "k", "nothing", "--ptx", expect=1)["error"]
    assert error["evidence"].split() == ["matrix", "matrix_copy"]


def test_a_target_with_its_own_build_gets_the_flags_through_nvccs_environment(project, nvcc):
    write(project)
    pairs = (f"template __global__ void pair<int, {n}>(int*);" for n in (1, 12))
    template = "template <class T, int N> __global__ void pair(T* p) { *p = N; }"
    project.write("kernels/k/k.cu", "\n".join([SOURCE, template, *pairs]))
    own = "{make: $NVCC -arch=$GPUBENCH_ARCH -c kernels/k/k.cu -o k.o, test: [k.o]}"
    project.write("kernels/build.yaml", f"targets: {{own: {own}}}")
    assert_counted_and_placed(project.json("sass", "own", "mat", "--ptx"))
    (kernel,) = project.json("sass", "own", "pair<int,1>", "--ptx")["kernels"]
    assert kernel["name"] == "pair<int, 1>"


@pytest.mark.parametrize(
    ("kind", "sass", "ptx"),
    [
        ("matrix", "HGMMA.64x64x16.F32 R24, gdesc[UR4], R24", "wgmma.mma_async.sync.aligned %f1"),
        ("matrix", "@!P0 QMMA.16832.F32.E4M3.E4M3 R4, R8, R2, R4", "wmma.mma.sync.aligned %f1"),
        ("loads", "LDGSTS.E.128 [R3], desc[UR4][R4.64]", "cp.async.cg.shared.global [%r1]"),
        ("loads", "UTMALDG.2D [UR8], [UR4]", "cp.async.bulk.tensor.2d.shared::cluster.global [%r]"),
        ("stores", "UTMASTG.2D [UR8], [UR4]", "cp.async.bulk.tensor.2d.global.shared::cta [%rd1]"),
        ("shared", "LDSM.16.M88.4 R4, [R2]", "ldmatrix.sync.aligned.m8n8.x4.shared.b16 %r1"),
        ("atomics", "REDG.E.ADD.F32 desc[UR4][R2.64], R5", "@%p1 atom.shared.add.u32 %r1"),
        ("other", "LDC R1, c[0x0][0x37c]", "ld.param.u64 %rd1, [p]"),
        ("other", "LDGDEPBAR", "wgmma.fence.sync.aligned"),
        ("other", "REDUX UR4, R0", "redux.sync.add.s32 %r1"),
    ],
)
def test_an_instruction_is_of_one_kind_in_both_languages(kind, sass, ptx):
    machine = assembly.parse_sass(f'.section .text.k,"ax"\n /*0000*/ {sass} ;')["k"]
    virtual = assembly.parse_ptx(f".entry k()\n{{\n{ptx};\n}}")["k"]
    assert [each.kind for each in machine + virtual] == [kind, kind]


def test_a_file_of_the_hosts_is_not_taken_for_the_projects_of_the_same_name():
    files = {"a.h", "include/a.h"}
    paths = ["/usr/include/a.h", "/m/.gpubench/snapshots/1f/./include/a.h", "/m/a.h", "/m/gen/a.h"]
    assert [tree_path(path, files, "/m") for path in paths] == ["", "include/a.h", "a.h", ""]
    fetched = "/m/.gpubench/workspaces/build-0.built/3c/_deps/other-src/include/a.h"
    assert tree_path(fetched, files, "/m") == ""
