"""Getting the agent onto a host, and finding a Python for it."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from gpubench.transport.bundle import Bundle
from gpubench.transport.pipe import bootstrap
from tests.rig.damage import HARMS, damage
from tests.rig.executables import BARE_PYTHON
from tests.rig.tools import CHECKOUT
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

# Has the real interpreter take itself for an older one.
AS_3_8 = f"""
    #!{BARE_PYTHON} -IS
    import sys
    sys.argv, sys.version_info = sys.argv[2:], (3, 8, 10)
    exec((sys.stdin if sys.argv[0] == "-" else open(sys.argv[0])).read())
"""


@pytest.fixture
def bare(ssh_project):
    """A host whose PATH has no Python."""
    (ssh_project.bin / "python3").unlink()
    (ssh_project.bin / "sh").symlink_to(shutil.which("sh"))
    ssh_project.sshd.env["PATH"] = ssh_project.bin
    return ssh_project


def agents(project):
    return list((project.home / ".cache/gpubench/agents").iterdir())


def test_the_agent_is_installed_once_and_again_if_it_is_deleted(remote_project):
    remote_project.run("sync")
    (agent,) = agents(remote_project)
    (agent / "witness").touch()
    remote_project.run("sync")
    assert (agent / "witness").exists()
    shutil.rmtree(agent)
    remote_project.run("sync")
    assert agents(remote_project) == [agent]


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_file_of_the_agent_is_mended_by_the_next_command(make_project, harm):
    project = make_project(new=True)  # since bytecode holds the path at which it was compiled
    project.run("exec", "--", "true")
    (agent,) = agents(project)
    (bytecode,) = agent.glob("gpubench/agent/__pycache__/serve.*.pyc")
    names = ("agent/__main__.py", "agent/integrity.py", "harness/include/gpubench/bench.cuh")
    for path in (bytecode, *(agent / "gpubench" / name for name in names)):
        whole = path.read_bytes()
        damage(path, harm)
        assert project.run("exec", "--", "echo", "ran").stdout == "ran\n"
        assert len(path.read_bytes()) == len(whole)
        assert path == bytecode or path.read_bytes() == whole


def test_a_file_that_is_missing_from_the_agent_or_was_added_to_it_is_put_right(remote_project):
    remote_project.run("sync")
    (agent,) = agents(remote_project)
    header = agent / "gpubench/harness/include/gpubench/bench.cuh"
    header.rename(header.with_name("renamed"))
    remote_project.run("sync")
    assert header.exists()
    assert not header.with_name("renamed").exists()


def test_a_users_python_leaves_no_bytecode_that_could_be_damaged(project):
    project.run("sync")
    (agent,) = agents(project)
    before = set(agent.rglob("*"))
    subprocess.run([BARE_PYTHON, "-E", "-c", "import gpubench.harness"], cwd=agent, check=True)
    assert set(agent.rglob("*")) == before


def test_an_installer_whose_sender_dies_halfway_exits(ssh_project):
    ssh_project.run("sync")
    (control,) = (p for p in Path(ssh_project.env["XDG_RUNTIME_DIR"]).glob("*/*") if p.is_socket())
    bundle = Bundle(["python3"])
    command = ssh_project.sshd.ssh(
        "-S", control, "box", shlex.join(bootstrap(bundle.install_script()))
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as ssh:
        ssh.stdin.write(bundle.installer()[:-1000])
        wait_until(ssh_project.processes, "the installer to start")
        ssh.terminate()
    wait_until(lambda: not ssh_project.processes(), "the installer to exit")


def test_a_long_request_that_met_no_agent_is_sent_again(any_project):
    any_project.run("sync")
    shutil.rmtree(*agents(any_project))
    content = b"x" * (250 << 10)  # it rides with the request, and is more than a pipe holds
    any_project.write("data.bin", content)
    any_project.run("sync")
    assert (any_project.dir / "data.bin").read_bytes() == content


def test_a_cache_that_cannot_be_written_is_named(ssh_project):
    (ssh_project.home / ".cache").write_text("a file")
    error = ssh_project.json("sync", expect=3)["error"]
    assert error["what"] == "the agent could not be installed"
    assert "Not a directory" in error["evidence"]


def test_a_host_without_python_is_told_so(bare):
    assert "no Python 3.9 or newer" in bare.run("sync", expect=3).stderr


def test_a_python_that_is_too_old_is_named_until_a_newer_one_is(bare):
    bare.stub("python3", AS_3_8)
    assert "is Python 3.8" in bare.json("sync", expect=3)["error"]["evidence"]
    (bare.home / "my python").symlink_to(BARE_PYTHON)
    bare.hosts(python="~/my python")
    bare.run("sync")


def test_a_broken_shim_is_passed_over_and_a_chatty_wrapper_does_no_harm(bare):
    bare.stub("python3", "echo 'pyenv: python3: command not found' >&2; exit 127")
    bare.stub("python3.12", f'echo "Activating base"; exec {BARE_PYTHON} "$@"')
    assert bare.run("exec", "--", "sh", "-c", "echo in").stdout == "in\n"


def test_the_hosts_python_settings_do_not_reach_the_agent(ssh_project):
    (ssh_project.home / "json.py").write_text("raise SystemExit('the wrong json')")
    ssh_project.sshd.env["PYTHONPATH"] = ssh_project.home
    done = ssh_project.run("exec", "--", "printenv", "PYTHONPATH")
    assert done.stdout == f"{ssh_project.home}\n"


def test_the_agent_syncs_builds_and_tests_on_python_3_9(ssh_project, python39, nvcc):
    (ssh_project.bin / "python3").unlink()
    (ssh_project.bin / "python3").symlink_to(python39)
    ssh_project.write("kernels/k/test.cu", '#include <cstdio>\nint main() { puts("it ran"); }')
    assert "gpubench runs on Python 3.9" in ssh_project.run("doctor").stdout
    assert "it ran" in ssh_project.run("test").output


def test_every_message_of_the_agent_can_be_decoded_on_python_3_9(python39):
    """Importing finds newer syntax; resolving annotations, as the codec does, finds `X | None`."""
    parts = ("agent", "contract", "storage")
    files = [file for part in parts for file in (CHECKOUT / "gpubench" / part).rglob("*.py")]
    modules = [".".join(file.relative_to(CHECKOUT).with_suffix("").parts) for file in files]
    program = """if True:
        import importlib, sys, typing
        sys.path.insert(0, sys.argv[1])
        for name in sys.argv[2:]:
            for value in vars(importlib.import_module(name)).values():
                if isinstance(value, type) and hasattr(value, "_fields"):
                    typing.get_type_hints(value)
    """
    modules = [name.removesuffix(".__init__") for name in modules]
    subprocess.run([python39, "-BIS", "-c", program, CHECKOUT, *modules], check=True)
