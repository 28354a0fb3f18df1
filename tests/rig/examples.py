"""The projects in examples/, and what a run says of single tests."""

import shutil

from tests.rig.benches import processes
from tests.rig.tools import CHECKOUT


def copy_example(project, name, described=True):
    ignored = shutil.ignore_patterns("__pycache__", *([] if described else ["kernels"]))
    shutil.copytree(CHECKOUT / "examples" / name, project.root, ignore=ignored, dirs_exist_ok=True)


def edit(project, path, old, new):
    text = (project.root / path).read_text()
    assert old in text
    project.write(path, text.replace(old, new))


def single_tests(result):
    return {t["name"]: (t["status"], t["reason"]) for p in processes(result) for t in p["tests"]}


def rebuilt(project, *arguments, **options):
    steps = project.json("build", *arguments, **options)["steps"]
    return {step["name"]: step["reason"] for step in steps if step["reason"]}
