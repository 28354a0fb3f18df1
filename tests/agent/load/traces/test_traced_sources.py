import json
from pathlib import Path

from gpubench.agent.load.traces import traced_sources
from gpubench.agent.servers.store.root import root
from gpubench.results.traced_code import TracedCode

MODEL = "engine/model.py"


def test_each_members_lines_are_those_of_its_own_copy_patched_or_not(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    installed = tmp_path / "venv/site-packages"
    patched = root() / "servers/pd/1/members/decode/patched/root/venv/site-packages" / MODEL
    # PyTorch strips the server's sys.path from a name, and the user's base too.
    names = {MODEL: installed / MODEL, str(patched.relative_to(tmp_path / ".local")): patched}
    for text, (name, path) in zip(("installed", "patched"), names.items(), strict=True):
        path.parent.mkdir(parents=True)
        path.write_text(text)
        (tmp_path / "trace").write_text(json.dumps([{"name": f"{name}(1): forward"}]))
        traced_sources.copy([tmp_path / "trace"], [str(installed)], Path, tmp_path / "out")
    code = TracedCode(tmp_path / "out")
    assert [code.text_at(name, 1) for name in names] == ["installed", "patched"]
    assert {code.place(name, 1) for name in names} == {"engine:model.py:1"}
