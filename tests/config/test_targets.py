import pytest

from gpubench.config import targets
from gpubench.contract.build import Binary
from gpubench.contract.errors import BadInput


@pytest.fixture
def load(tmp_path):
    def read(files, description=None):
        if description is not None:
            (tmp_path / "kernels").mkdir(exist_ok=True)
            (tmp_path / "kernels/build.yaml").write_text(description)
        return targets.load(tmp_path, files)

    return read


def test_a_folder_needs_no_description(load):
    names = [
        "test.cu",
        "test_edge.cu",
        "bench.cu",
        "bench_torch.py",
        "flash.cu",
        "ref.cpp",
        "a.cuh",
    ]
    found = load([*(f"kernels/attn/{name}" for name in names), "kernels/common/only.cuh"])
    assert list(found) == ["attn"]
    attn = found["attn"]
    assert attn.common == ("kernels/attn/flash.cu", "kernels/attn/ref.cpp")
    assert [program.name for program in attn.tests] == ["attn/test", "attn/test_edge"]
    assert [program.name for program in attn.benches] == ["attn/bench", "attn/bench_torch.py"]


def test_a_description_can_add_to_a_folder(load):
    description = "flags: -O2 -DA='b c'\ntargets: {a: {flags: [-lineinfo], test: {args: [010]}}}"
    target = load(["kernels/a/test.cu", "kernels/a/bench.cu"], description)["a"]
    assert target.flags == ("-O2", "-DA=b c", "-lineinfo")
    assert [(test.binary, test.args) for test in target.tests] == [("a/test", ("010",))]
    assert [bench.binary for bench in target.benches] == ["a/bench"]


def test_sources_make_one_program_and_a_star_stays_in_its_folder(load):
    files = ["cuda/a.cu", "cuda/b.cu", "cuda/old/c.cu", "more/x/y/d.cu"]
    target = load(files, "targets: {t: {sources: [cuda/*.cu, 'more/**/*.cu'], test: [{}]}}")["t"]
    assert target.binaries == (Binary("t/t", ("cuda/a.cu", "cuda/b.cu", "more/x/y/d.cu")),)


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("targets: {t: {source: [a.cu]}}", "did you mean sources"),
        ("targets: {t: {sources: [b*.cu]}}", "matches no source file"),
        ("targets: {t: {}}", "nothing to build"),
        ("targets: {t: {make: make, flags: [-O2]}}", "no effect beside `make`"),
        ("targets: {t: {make: make, test: [{args: [x]}]}}", "needs a `program`"),
        ("targets: {t: {sources: a.cu, test: {fail: '('}}}", "not a regular expression"),
        ("targets: {t: {sources: a.cu, bench: {rows: '(.*)', unit: s}}}", "no group named time"),
        ("targets: {t: {sources: a.cu, bench: {rows: '(?P<time>.*)'}}}", "needs a `unit`"),
        ("flags: [-arch=sm_90]", "--arch"),
        ("include: ['$HOME/x']", "not supported"),
    ],
)
def test_a_bad_description_is_refused_with_its_line(load, description, cause):
    with pytest.raises(BadInput) as caught:
        load(["a.cu"], f"\n{description}")
    problem = caught.value.problem
    assert cause in f"{problem.what} {problem.fix}"
    assert problem.where.endswith("build.yaml:2")


def test_a_source_whose_name_nvcc_would_execute_is_refused(load):
    with pytest.raises(BadInput, match="shell"):
        load(["kernels/a/$(touch x).cu"])


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("cmake: src", "is src, which has no CMakeLists.txt"),
        ("cmake: {options: [-GXcode]}", "has -GXcode"),
        ("cmake: {version: new}", "must be a version such as 3.28"),
        ("cmake: ., libs: [m]", "has no effect beside `cmake`"),
        ("cmake: ., make: make", "has no effect beside `make`"),
        ("extension: .", "which has no setup.py"),
        ("test: [{ctest: []}]", "needs a target with `cmake`"),
        ("test: [{pytest: [], program: x}]", "has both `program` and `pytest`"),
        ("test: [dev/*.cu]", "matches no program"),
        ("test: [x], arch: hopper", "must be an architecture"),
        ("test: [x], env: {CUDA_VISIBLE_DEVICES: '1'}", "is gpubench's to set"),
    ],
)
def test_a_mistake_in_a_projects_own_build_is_named(load, tmp_path, keys, complaint):
    (tmp_path / "CMakeLists.txt").touch()
    with pytest.raises(BadInput, match=complaint):
        load(["CMakeLists.txt"], f"targets: {{t: {{{keys}}}}}")


def test_cmake_must_be_as_new_as_the_project_asks(load, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("CMAKE_MINIMUM_REQUIRED(VERSION 3.30.4...4.0)")
    assert load(["CMakeLists.txt"], "targets: {t: {cmake: {}}}")["t"].cmake.version == "3.30.4"
