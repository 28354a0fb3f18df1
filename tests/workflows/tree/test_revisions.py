"""`bench --against`."""

import re

import pytest

from tests.rig.benches import commit, git, harnessed, result, script, target

pytestmark = pytest.mark.usefixtures("nvcc")

TIME = result(samples=["TIME"]).replace('"TIME"', "'$(cat FILE)'")


def timed_by(project, file, **keys):
    """A bench whose time is what `file` holds."""
    harnessed(project, f"echo reading $(cat {file})", TIME.replace("FILE", file), **keys)


def against(project, *arguments, revision="HEAD", **options):
    return project.json("bench", "--against", revision, "--processes", "2", *arguments, **options)


def verdicts(document):
    return [(row["ratio"], row["verdict"]) for row in document["comparison"]["rows"]]


def test_the_revisions_alternate_and_the_checkout_and_mirror_stay_the_working_trees(ssh_project):
    project = ssh_project
    timed_by(project, "time")
    project.write("time", "100")
    old = commit(project.root)
    project.write("time", "80")
    project.write("staged", "work")
    git(project.root, "add", "staged")
    index = (project.root / ".git/index").read_bytes()

    done = project.run("bench", "--against", "HEAD", "--processes", "3")
    logs = "".join(log.read_text() for log in sorted(project.root.glob(".gpubench/runs/*/logs/*")))
    assert re.findall(r"reading (\d+)", logs) == ["80", "100", "100", "80", "80", "100"]
    assert re.search(r"n=1 +fast +100.0 +80.00 +0.800 +0.800 – 0.800 +faster", done.stdout)
    assert (project.root / ".git/index").read_bytes() == index
    assert (project.root / "time").read_text() == (project.dir / "time").read_text() == "80"
    assert project.json("show")["run"]["hosts"][0]["revisions"][1]["commit"] == old
    assert project.json("compare", "last")["rows"][0]["verdict"] == "faster"
    named = f"A and B are from run {project.json('show')['run']['id']}"
    assert named in project.run("compare", "last", "--format", "markdown").stdout


def test_identical_trees_are_measured_apart_and_found_the_same(project):
    harnessed(project)
    commit(project.root)
    done = against(project, "--fail-slower", "1%")
    assert verdicts(done) == [(1, "same")]
    assert [len(each["processes"]) for each in done["run"]["hosts"][0]["revisions"]] == [2, 2]


def test_fail_slower_exits_1_only_above_its_limit(project):
    timed_by(project, "time")
    project.write("time", "100")
    commit(project.root)
    project.write("time", "104")
    assert verdicts(against(project, "--fail-slower", "5%")) == [(1.04, "slower")]
    failed = against(project, "--fail-slower", "3%", expect=1)
    assert failed["error"]["evidence"] == "k n=1 fast: +4.0%"
    assert "needs --against" in project.run("bench", "--fail-slower", "3%", expect=2).stderr


@pytest.mark.parametrize("in_place", [False, True])
def test_a_target_with_its_own_make_builds_each_revision_in_a_mirror_of_its_own(project, in_place):
    project.hosts(**({"dir": None} if in_place else {}))
    timed_by(project, "built", make="cp time built")
    project.write(".gitignore", "built\n")
    project.write("time", "100")
    commit(project.root)
    project.write("time", "50")
    assert verdicts(against(project)) == [(0.5, "faster")]
    assert ((project.root if in_place else project.dir) / "built").read_text() == "50"


def test_a_project_below_the_top_gets_its_links_submodules_and_ignored_data(project):
    library = project.folder / "library"
    library.mkdir()
    (library / "time").write_text("1")
    commit(library)
    top = project.folder / "top"
    top.mkdir()
    project.root = project.root.rename(top / "project")
    git(top, "init", "-q")
    git(project.root, "submodule", "add", str(library), "library")
    (top / "outside").write_text("0")
    (project.root / "link").symlink_to("../outside")
    project.write(".gitignore", "data/\n")
    project.write(".gitattributes", "bench.sh export-ignore\n")
    project.write("data/digit", "0")
    project.hosts(top={"exclude": ["!data/"]})
    timed_by(project, "library/time link data/digit")
    commit(top)
    project.write("library/time", "2")
    assert verdicts(against(project)) == [(2, "slower")]


def test_a_test_that_fails_in_the_other_revision_is_named_as_that_revisions(project):
    harnessed(project, test=["test.sh"])
    script(project, "test.sh", "exit 1")
    commit(project.root)
    script(project, "test.sh", "exit 0")
    assert against(project, expect=1)["error"]["what"] == "test k/test of HEAD failed"


def test_a_compile_error_in_the_other_revision_does_not_point_into_the_working_tree(project):
    harnessed(project, sources=["main.cpp"], test=[{"name": "test"}])
    project.write("main.cpp", "int main() { oops; }")
    commit(project.root)
    project.write("main.cpp", "int main() {}")
    error = against(project, expect=1, cwd=project.root / "kernels")["error"]
    assert error["what"] == "in HEAD, main.cpp does not compile"
    assert "oops" in error["evidence"]
    assert str(project.root) not in error["evidence"]


def test_a_revision_that_cannot_be_used_is_refused_before_the_host_is_touched(project):
    def complaint(revision):
        return against(project, revision=revision, expect=2)["error"]

    harnessed(project)
    assert "needs git" in complaint("HEAD")["what"]
    target(project, test=["bench.sh"])
    commit(project.root)
    target(project, bnech=["bench.sh"])
    commit(project.root)
    harnessed(project)
    assert complaint("--all")["what"] == "git knows no commit --all"
    assert complaint("HEAD~1")["what"] == "HEAD~1 has no bench of k"
    assert complaint("HEAD")["where"].startswith("HEAD:kernels/build.yaml")
    assert not project.dir.exists()
