import os
import shutil
import subprocess

import pytest

from gpubench.agent.load.traces import trace_folder
from gpubench.agent.load.traces.trace_folder import TraceWriter
from gpubench.contract.errors import Refused


def test_there_must_be_room_where_the_server_makes_its_temporary_files(tmp_path, monkeypatch):
    small, plenty = tmp_path / "small", shutil.disk_usage(tmp_path)._replace(free=1 << 40)
    small.mkdir()
    usage = {small: plenty._replace(free=5 << 20)}
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage.get(path, plenty))
    env = {"TMPDIR": "/absent", "TEMP": "small"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/bin/sh", "-c", "echo; read _"], env=env, cwd=tmp_path, **pipes) as it:
        it.stdout.readline()
        writer = TraceWriter(os.geteuid(), it.pid)
        with pytest.raises(Refused) as raised, trace_folder.for_server(writer, None, tmp_path):
            pass
    assert raised.value.problem.where == str(small)
