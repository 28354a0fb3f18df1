"""A real setup.py, in plain C. tests/engines has the one with PyTorch."""

import compileall
import sys

import pytest

from tests.rig.benches import processes
from tests.rig.examples import edit, rebuilt

pytestmark = pytest.mark.usefixtures("nvcc")

SETUP = """
from setuptools import Extension, setup
module = Extension("ops._C", ["ops.c"], include_dirs=["first", "second"])
setup(name="ops", package_dir={"": "src"}, packages=["ops"], ext_modules=[module])
"""
SOURCE = (
    '#include "value.h"\n#ifndef MORE\n#define MORE 0\n#endif\nint f() { return VALUE + MORE; }\n'
)
SHOW = """
import ctypes, importlib.util
print("value", ctypes.CDLL(importlib.util.find_spec("ops._C").origin).f())
"""


def test_an_extension_is_built_in_place_and_never_stale(project):
    project.hosts(python=sys.executable)
    project.write("setup.py", SETUP)
    project.write("ops.c", SOURCE)
    project.write("second/value.h", "#define VALUE 1\n")
    project.write("src/ops/__init__.py")
    project.write("show", f"#!{sys.executable}{SHOW}")
    project.write("kernels/build.yaml", "targets: {ops: {extension: ., test: [show]}}")
    assert "value 1" in project.run("test").stderr
    project.write("src/ops/__init__.py", "# Python alone")
    assert rebuilt(project) == {}
    project.write("second/value.h", "#define VALUE 2\n")
    assert "value 2" in project.run("test").stderr
    project.write("first/value.h", "#define VALUE 3\n")
    assert "value 3" in project.run("test").stderr
    assert "value 13" in project.run("test", "-D", "MORE=10").stderr

    edit(project, "setup.py", "ops._C", "ops._renamed")
    (ran,) = processes(project.json("test", expect=1))
    assert "'NoneType' object has no attribute 'origin'" in ran["output_tail"]
    project.write("ops.c", "// one\nnonsense")
    assert project.json("build", expect=1)["error"]["evidence"].startswith("ops.c:2:")


def test_a_hosts_library_counts_by_its_source_and_not_by_its_bytecode(project):
    """uv installs no bytecode, so the first test writes it after the build."""
    (library := project.home / "library").mkdir()
    (library / "chosen.py").write_text("NAME = 'ops'\n")
    project.hosts(python=sys.executable, env={"PYTHONPATH": str(library)})
    project.write("setup.py", f"import chosen{SETUP}")
    project.write("ops.c", "int f() { return 1; }\n")
    project.write("src/ops/__init__.py")
    project.write("kernels/build.yaml", "targets: {ops: {extension: .}}")
    assert rebuilt(project) == {"ops": "first build"}
    assert compileall.compile_dir(library, quiet=1)
    assert rebuilt(project) == {}
    project.run("build", "--rebuild")  # which reads the bytecode in the source's place
    (library / "chosen.py").write_text("NAME = 'other'\n")
    assert rebuilt(project) == {"ops": f"{library}/chosen.py changed"}


@pytest.mark.parametrize("module", ["ops._C", "_C"])
def test_a_module_may_go_into_a_folder_that_setup_py_lists(project, module):
    project.hosts(python=sys.executable)
    setup = f"""
        from glob import glob
        from setuptools import Extension, find_packages, setup
        module = Extension({module!r}, glob("ops/*.c"))
        setup(name="ops", packages=find_packages(), ext_modules=[module])
    """
    project.write("setup.py", setup)
    project.write("ops/f.c", "int f() { return 1; }\n")
    project.write("ops/__init__.py")
    project.write("kernels/build.yaml", "targets: {ops: {extension: .}}")
    assert rebuilt(project) == {"ops": "first build"}
    assert rebuilt(project) == {}
    project.write("ops/g.c", "nonsense")
    assert project.json("build", expect=1)["error"]["evidence"].startswith("ops/g.c:1:")


def test_the_name_that_gpubench_was_started_by_rebuilds_nothing(project):
    """A shell leaves it in `_`, which PyTorch's build reads where there is a GPU."""
    project.hosts(python=sys.executable)
    project.write("setup.py", f"import ctypes; ctypes.CDLL(None).getenv(b'_'){SETUP}")
    project.write("ops.c", "int f() { return 1; }\n")
    project.write("src/ops/__init__.py")
    project.write("kernels/build.yaml", "targets: {ops: {extension: .}}")
    project.run("build", env={"_": "/usr/bin/timeout"})
    assert rebuilt(project) == {}
