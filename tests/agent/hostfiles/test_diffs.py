import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpubench.agent.hostfiles import diffs
from gpubench.contract.errors import BadInput
from tests.rig import tools

FILE = b"one\n\ntwo\nthree\n"
DIFF = "--- a/p/x.py\n+++ b/p/x.py\n@@ -1,4 +1,4 @@\n one\n \n-two\n+2\n three\n"
PATCHED = b"one\n\n2\nthree\n"


def applied(text, content=FILE):
    (file,) = diffs.parse(text, "x.diff")
    return diffs.apply(file, content)


texts = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"-- c\n", b"++ d\n", b"\xff", b"\f"]))


@settings(deadline=None)
@given(texts.map(b"".join), texts.map(b"".join))
def test_a_diff_turns_its_old_text_into_its_new_one(old, new):
    if old != new:
        assert applied(diffs.unified("a/x", "b/x", old, new), old) == new


@pytest.mark.parametrize(
    "saved",
    [
        DIFF.replace("\n", "\r\n"),
        "\ufeff" + DIFF,
        DIFF.replace("\n \n", "\n\n"),
        DIFF.replace(" one", " one  "),
        f"diff --git x.py.orig x.py\n{DIFF}",
        DIFF.removesuffix("\n"),
        f"Subject: a list\n\n- of things\n---\n{DIFF}-- \n2.39.5\n",
    ],
)
def test_a_diff_applies_however_it_was_saved(saved):
    assert applied(saved) == PATCHED


def test_a_hunk_may_have_moved_and_the_file_keeps_its_line_endings():
    assert applied(DIFF, b"new\n" * 50 + FILE) == b"new\n" * 50 + PATCHED
    assert applied(DIFF, FILE.replace(b"\n", b"\r\n")) == PATCHED.replace(b"\n", b"\r\n")
    assert applied(DIFF, FILE * 2) == PATCHED + FILE


@pytest.mark.parametrize(
    ("text", "content", "cause"),
    [
        (DIFF, FILE.replace(b"three", b"3"), "line 4 should be: three\nbut it is: 3"),
        (DIFF, PATCHED, "has the change already"),
        (DIFF, b"new\n" + FILE * 2, "fits several places in p/x.py lines 2, 6"),
        (DIFF + "+four\n", FILE, "does not have the lines"),
        (DIFF.replace("+2\n", "+2\n+2.5\n+2.7\n"), FILE, "does not have the lines"),
        (DIFF.replace("+2\n", "+2\n+2.5\n"), FILE, "does not have the lines"),
        (DIFF.partition("+2")[0], FILE, "does not have the lines"),
        (f"diff --git a/x b/x\n{DIFF}".replace("\n", "\r"), FILE, "not a unified diff"),
        ("print('a whole file')\n", FILE, "not a unified diff"),
        (DIFF + "Binary files a/x and b/x differ\n", FILE, "leaves out a file's text"),
    ],
)
def test_what_would_not_give_the_intended_file_is_refused(text, content, cause):
    with pytest.raises(BadInput) as refusal:
        applied(text, content)
    assert cause in f"{refusal.value} {refusal.value.problem.evidence}"


@pytest.mark.parametrize("prefixes", [(), ("--no-prefix",)])
def test_what_git_writes_is_understood(tmp_path, prefixes):
    def git(*arguments):
        command = [tools.need("git"), "-C", tmp_path, *arguments]
        return subprocess.check_output(command, env={"HOME": str(tmp_path)}, text=True)

    for name in ("gone", "moved", "é x", "a b"):
        (tmp_path / name).write_text(f"{name}\n" * 9)
    git("init", "-q")
    git("add", ".")
    before = git("write-tree").strip()
    (tmp_path / "gone").unlink()
    (tmp_path / "moved").rename(tmp_path / "over there")
    (tmp_path / "empty").touch()
    (tmp_path / "é x").write_text("y")
    (tmp_path / "a b").write_text("z")
    git("add", "-A")
    parsed = diffs.parse(git("diff", "--cached", *prefixes, before), "x.diff")
    files = {(file.old, file.new): file for file in parsed}
    edited = {(name, name) for name in ("é x", "a b")}
    assert set(files) == {("gone", None), ("moved", "over there"), (None, "empty"), *edited}
    assert diffs.apply(files["é x", "é x"], "é x\n".encode() * 9) == b"y"
