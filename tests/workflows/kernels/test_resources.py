"""Registers, shared memory and spills, old beside new."""

import re

from gpubench.contract.build import Kernel, library_of
from gpubench.results.resources import ResourceChange, changes
from tests.rig import records

SOURCE = """
namespace cub { template <int N> __global__ void Sweep(int* p) {
  __shared__ int s[N]; s[p[0]] = 1; __syncthreads(); p[1] = s[p[2]]; }
template __global__ void Sweep<SIZE>(int*); }
__global__ void steady(float* p) { p[0] = 1; }
__global__ void dynamic(float* p) {
  extern __shared__ float d[]; d[0] = p[1]; p[0] = d[threadIdx.x]; }
__global__ void tiled(float* p, int n) {
  __shared__ float s[SIZE];
  float own[16];
  for (int i = 0; i < 16; ++i) own[i] = p[i];
  s[threadIdx.x] = own[n]; __syncthreads(); p[0] = s[n];
}
"""
SPILLING = """
__global__ void __launch_bounds__(1024) spilling(double* p) {
  double own[40];
#pragma unroll
  for (int i = 0; i < 40; ++i) own[i] = p[i * threadIdx.x];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 40; ++i) p[i + threadIdx.x] = own[i];
}
"""


def test_a_build_after_an_edit_shows_what_changed_and_folds_libraries(project, nvcc):
    project.write("kernels/k/k.cu", SOURCE.replace("SIZE", "64"))
    first = project.run("build").stdout
    assert "steady" in first
    assert "Sweep" not in first
    assert "1 more kernel of CUB: see --all-kernels" in first

    project.write("kernels/k/k.cu", SOURCE.replace("SIZE", "128"))
    second = project.run("build").stdout
    assert re.search(r"tiled +sm_120 .* 256 B → 512 B", second)
    assert "steady" not in second
    assert "Sweep" not in second
    assert "→" not in project.run("build").stdout

    project.write("kernels/k/k.cu", SOURCE.replace("SIZE", "64"))  # which comes from the cache
    third = project.run("build", "--all-kernels").stdout
    assert "512 B → 256 B" in third
    assert "cub::Sweep<64> (new)" in third


def test_the_figures_of_an_own_build_are_those_that_ptxas_gives(project, nvcc):
    project.write("kernels/k/k.cu", SOURCE.replace("SIZE", "64") + SPILLING)
    gencodes = " ".join(f"-gencode arch=compute_{n},code=sm_{n}" for n in (80, 90, 120))
    own = {"make": f"$NVCC -O3 {gencodes} -fatbin kernels/k/k.cu -o k.bin", "test": ["k.bin"]}
    project.write("kernels/build.yaml", f"targets: {{own: {own}}}")
    steps = project.json("build", "k", "own", "--arch", "sm_80,sm_90,sm_120")["steps"]
    figures = ("name", "arch", "registers", "shared_bytes", "stack_bytes", "spills_known")
    figures += ("spill_load_bytes", "spill_store_bytes")
    compiled, made = (
        sorted([kernel[key] for key in figures] for kernel in step["kernels"]) for step in steps
    )
    assert len(made) == 15
    assert {kernel[0] for kernel in made if kernel[-1]} == {"spilling"}
    assert made == compiled


def kernel(name, registers, source="a.cu", arch="sm_120"):
    return Kernel(name, arch, registers, source=source)


def test_runs_are_compared_only_where_both_built_the_same():
    old = [kernel("k", 32), kernel("k", 40, "b.cu"), kernel("gone", 8), kernel("x", 8, "c.cu")]
    new = [kernel("k", 40), kernel("k", 40, "b.cu"), kernel("k", 64, arch="sm_90")]
    assert changes(old, new) == (ResourceChange(old[2], None), ResourceChange(old[0], new[0]))


def test_compare_and_the_report_show_them_too(project):
    for registers in (32, 40):
        kernels = (kernel("steady", 8), kernel("mine", registers), kernel("cub::Sweep", registers))
        records.store(project.root, records.bench(records.revision({"n=1": 10}, kernels=kernels)))
    shown = project.run("compare", "last~1", "last").stdout
    assert re.search(r"mine +sm_120 +32 → 40", shown)
    assert "steady" not in shown
    assert "1 more kernel of CUB changed" in shown
    project.run("report", "last~1", "last", "-o", "page.html")
    own, folded = (project.root / "page.html").read_text().split("1 kernel of libraries")
    assert "32 → 40" in own
    assert ("cub::Sweep" in own, "cub::Sweep" in folded) == (False, True)


def test_overloads_and_runs_without_sources_are_paired_by_name():
    old = [kernel("k", 16, ""), kernel("k", 32, ""), kernel("other", 8, "")]
    new = [kernel("k", 32), kernel("k", 48)]
    assert [(c.old.registers, c.new.registers) for c in changes(old, new)] == [(16, 48)]


def test_a_library_is_known_by_its_namespace_alone():
    names = [
        "cub::Sweep<4>",
        "_ZN6thrust6kernelEv",
        "cubic",
        "mine<cub::Sum>",
        "cutlass::Kernel<G>",
    ]
    assert [library_of(kernel(name, 1)) for name in names] == ["CUB", "Thrust", "", "", ""]
