"""What users' ssh configurations and hosts' shells do, on both SSH transports."""

import os
import shutil
import signal
import subprocess

import pytest

from gpubench.transport.pipe import Endpoint
from gpubench.transport.ssh_config import SshConfig
from tests.rig import stubborn
from tests.rig.executables import BARE_PYTHON
from tests.rig.sshd import Sshd


def test_an_alias_may_come_from_an_included_file(remote_project):
    config = remote_project.sshd.config
    included = config.rename(config.with_name("included"))
    config.write_text(f"Include {included}\n")
    assert remote_project.run("exec", "--", "echo", "in").stdout == "in\n"


def test_settings_meant_for_logins_do_not_get_in_the_way(remote_project):
    with remote_project.sshd.config.open("a") as config:
        config.write("RequestTTY force\nRemoteCommand tmux attach\nControlMaster auto\n")
        config.write("PermitLocalCommand yes\nLocalCommand echo connected\n")
        config.write("SessionType none\nStdinNull yes\nForkAfterAuthentication yes\n")
        taken = f"127.0.0.1:{remote_project.sshd.port}"
        config.write(f"LocalForward {taken} {taken}\nRemoteForward {taken} {taken}\n")
        config.write(f"DynamicForward {taken}\nExitOnForwardFailure yes\nVisualHostKey yes\n")
    assert remote_project.run("exec", "--", "echo", "in").stdout == "in\n"


def test_port_and_identity_may_be_given_in_hosts_yaml(remote_project):
    sshd = remote_project.sshd
    lines = sshd.config.read_text().splitlines()
    kept = [line for line in lines if line.split()[0] not in ("Port", "IdentityFile")]
    # Were `port` ignored, this keeps the test from whatever listens on 22.
    with Sshd(remote_project.folder / "other") as other:
        sshd.config.write_text("\n".join([*kept, f"Port {other.port}", "IdentityFile /none\n"]))
        remote_project.hosts(port=sshd.port, identity=str(sshd.identity))
        assert remote_project.run("exec", "--", "printenv", "HOME").stdout == f"{sshd.home}\n"


@pytest.mark.parametrize(
    ("shell", "greeting"),
    [("bash", "ready\n" * 20_000 + "no newline")]
    + [(shell, "Welcome!\n") for shell in ("fish", "tcsh", "zsh", "rbash")],
    ids=["bash", "fish", "tcsh", "zsh", "rbash"],
)
def test_the_login_shell_and_its_greeting_do_not_matter(
    remote_project, sync_by_rsync, shell, greeting
):
    remote_project.sshd.use_shell(shell)
    remote_project.sshd.greet(greeting)
    remote_project.dir = remote_project.home / "it's \\0 100%! $é"
    remote_project.hosts()
    sync_by_rsync(remote_project)
    assert remote_project.run("exec", "--", "echo", "it's \\$x").stdout == "it's \\$x\n"


def test_the_script_that_starts_the_agent_is_not_left_in_sight(any_project):
    python = any_project.home / "sglang-python"
    python.symlink_to(BARE_PYTHON)
    any_project.hosts(python=str(python))
    naming = f"grep -ls '{any_project.home}/[s]glang-python' /proc/*/cmdline"
    look = f"printenv gpubench; {naming} | xargs -r grep -L ^ssh; true"  # ssh is the laptop's
    assert any_project.run("exec", "--", "sh", "-c", look).stdout == ""


def test_a_start_up_file_that_exits_is_named_as_the_cause(remote_project):
    (remote_project.home / ".bashrc").write_text("echo log in as ubuntu; echo locked >&2; exit 1")
    error = remote_project.json("exec", "--", "true", expect=3)["error"]
    assert "start-up files" in error["fix"]
    assert error["evidence"] == "log in as ubuntu\nlocked"


def test_nvcc_is_found_through_cuda_home_on_a_bare_path(remote_project, nvcc):
    toolkit = remote_project.home / "toolkit"
    remote_project.stub("../home/toolkit/bin/nvcc", f'exec {nvcc} "$@"')
    remote_project.sshd.env |= {"PATH": f"{remote_project.bin}:/usr/bin:/bin", "CUDA_HOME": toolkit}
    if shutil.which("nvcc", path="/usr/bin:/bin"):
        pytest.skip("this machine has nvcc on even the barest PATH")
    checks = {check["subject"]: check for check in remote_project.json("doctor")["checks"]}
    assert f"{toolkit}/bin/nvcc" in checks["nvcc"]["finding"]


def test_a_key_that_the_host_does_not_know_is_a_refused_login(remote_project):
    with remote_project.sshd.config.open("a") as config:
        config.write("LogLevel QUIET\n")
    sshd = remote_project.sshd
    stranger = sshd.folder / "stranger"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", stranger], check=True)
    sshd.config.write_text(sshd.config.read_text().replace(str(sshd.identity), str(stranger)))
    error = remote_project.json("exec", "--", "true", expect=3)["error"]
    assert error["what"] == "the login was refused"


@pytest.fixture
def by_password(make_project):
    project = make_project("fabric")
    project.hosts(transport=None, password_env="BOX_PASSWORD")
    return project, project.sshd.require_password()


def test_a_password_serves_rsync_too_and_is_stored_nowhere(by_password, sync_by_rsync):
    project, password = by_password
    sync_by_rsync(project, env={"BOX_PASSWORD": password})
    assert password not in project.run("exec", "--", "env", env={"BOX_PASSWORD": password}).output
    files = (path for path in project.folder.rglob("*") if path.is_file() and not path.is_symlink())
    assert not [path for path in files if password.encode() in path.read_bytes()]


def test_a_wrong_password_is_refused_and_not_shown(by_password):
    done = by_password[0].run("exec", "--", "true", env={"BOX_PASSWORD": "hunter2"}, expect=3)
    assert "check the password in $BOX_PASSWORD" in done.stderr
    assert "hunter2" not in done.output


def test_a_missing_password_is_noticed_before_connecting(by_password):
    project, _ = by_password
    assert "$BOX_PASSWORD is not set" in project.run("exec", "--", "true", expect=2).stderr
    assert project.sshd.connections == 0


def test_openssh_does_not_wait_for_a_password_that_nobody_can_type(ssh_project):
    ssh_project.sshd.require_password()
    assert "password_env" in ssh_project.json("exec", "--", "true", expect=3)["error"]["fix"]


@pytest.fixture
def jump(remote_project):
    """A second sshd, through which `box` is reached."""
    with Sshd(remote_project.folder / "jump") as server:
        with remote_project.sshd.config.open("a") as config:
            config.write(
                "ProxyJump jump\n" + server.config.read_text().replace("Host box", "Host jump")
            )
        yield server


def test_a_jump_host_is_used_and_survives_ctrl_c(remote_project, jump, sync_by_rsync):
    sync_by_rsync(remote_project)
    assert jump.connections > 0
    client = stubborn.start(remote_project)
    os.killpg(client.pid, signal.SIGINT)
    remote_project.finish(client, expect=130)
    assert remote_project.json("runs")["total"] == 1


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("me@example.org@gate+lab:2222", "-l me@example.org -p 2222 -- gate+lab"),
        ("first,ssh://me@second", "-J first -l me -- second"),
        ("[::1]", "-- ::1"),
        ("[::1]:2", "-p 2 -- ::1"),
    ],
)
def test_a_jump_host_is_named_as_ssh_would_name_it(setting, words):
    endpoint = Endpoint("h", "openssh", "box", os.devnull, options=("-J", setting))
    assert SshConfig(endpoint).proxy()[5:] == words.split()


def test_a_jump_hosts_key_is_not_taken_for_the_hosts(remote_project, jump):
    jump.forget_host_key()
    assert remote_project.json("sync", expect=3)["error"]["what"] == "the host key is unknown"
    remote_project.sshd.configure("Host *\nStrictHostKeyChecking accept-new")
    said = remote_project.run("sync").stderr
    assert f":{jump.port}'" in said
    assert f":{remote_project.sshd.port}" not in said


def test_a_key_that_has_a_passphrase_is_named(remote_project):
    key = remote_project.sshd.identity
    subprocess.run(["ssh-keygen", "-qp", "-a1", "-N", "a phrase", "-f", key], check=True)
    assert remote_project.json("sync", expect=3)["error"]["fix"].startswith(f"{key} has a pass")


def test_a_start_up_file_that_prints_later_is_named_and_hangs_nothing(ssh_project):
    ssh_project.run("sync")
    waiting = "for _ in {1..600}; do [ -e ~/now ] && break; sleep 0.1; done"
    (ssh_project.home / ".bashrc").write_text(f"({waiting}; echo you have mail) &\n")
    said = ssh_project.run("exec", "--", "sh", "-c", "touch ~/now; sleep 60", expect=3).stderr
    assert "writes into the connection" in said
    assert "you ha" in said


def test_a_proxy_command_gets_the_hosts_address(remote_project):
    with Sshd(remote_project.folder / "jump") as jump:
        with remote_project.sshd.config.open("a") as config:
            config.write(f"ProxyCommand {' '.join(jump.ssh())} -W %h:%p box\n")
        assert remote_project.run("exec", "--", "echo", "in").stdout == "in\n"
        assert jump.connections == 1


def test_a_jump_host_that_is_down_is_the_evidence(remote_project, jump):
    jump.close()
    error = remote_project.json("exec", "--", "true", expect=3)["error"]
    assert error["what"] == "the host is unreachable"
    assert f"port {jump.port}: Connection refused" in error["evidence"]


def test_a_closed_port_is_an_unreachable_host(remote_project):
    remote_project.sshd.close()
    error = remote_project.json("sync", expect=3)["error"]
    assert (error["what"], error["where"]) == ("the host is unreachable", "box")
    assert str(remote_project.sshd.port) in error["evidence"]


def test_a_host_that_never_answers_is_given_up(make_project):
    """Both transports in one test, since this has to sit out the real time limit."""
    projects = [make_project("openssh"), make_project("fabric")]
    for project in projects:
        project.sshd.behind_link().freeze()
    for project, client in [(project, project.start("sync")) for project in projects]:
        assert "the host is unreachable" in project.finish(client, 3, timeout_s=60).stderr


def test_a_bad_ssh_config_is_a_bad_file(remote_project):
    with remote_project.sshd.config.open("a") as config:
        config.write("HostNmae typo\n")
    assert "hostnmae" in remote_project.json("sync", expect=2)["error"]["evidence"]
