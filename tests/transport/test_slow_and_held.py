"""Logins that take long, wait for someone or ask questions, and what the far side says in them."""

import select
import shlex
import subprocess
import time

import pytest

from tests.rig.executables import BARE_PYTHON, write_script
from tests.rig.keyboard import Keyboard
from tests.rig.listener import Listener
from tests.rig.sshd import Sshd
from tests.rig.waiting import wait_until

LINK = "To authenticate, visit https://login.example/a/1f2e"
CODE = "493817"


@pytest.fixture
def both(make_project):
    """For the tests that sit out a real time limit, which the two transports do together."""
    return [make_project("openssh"), make_project("fabric")]


def await_stderr(process, text):
    seen = bytearray()

    def has_come():
        if select.select([process.stderr], [], [], 0)[0]:
            chunk = process.stderr.buffer.read1()
            assert chunk, f"the command ended without showing {text!r}:\n{seen.decode()}"
            seen.extend(chunk)
        return text.encode() in seen

    wait_until(has_come, f"{text!r} on standard error")


def through_proxy(project, first):
    """A ProxyCommand that runs the shell lines `first`, and then becomes a way to the host."""
    sshd = project.sshd
    direct = sshd.folder / "direct_config"
    direct.write_text(sshd.config.read_text())
    body = f'{first}\nexec ssh -F {direct} -W "$1" box'
    sshd.configure(
        f"ProxyCommand {write_script(sshd.folder / '50% proxy', body).parent}/50%%\\ proxy %h:%p"
    )


def test_a_slow_proxy_has_the_users_connect_timeout(both):
    for project in both:
        through_proxy(project, "sleep 10")
        project.sshd.configure("ConnectTimeout 60")
    for project, client in [(p, p.start("exec", "--", "echo", "in")) for p in both]:
        assert project.finish(client).stdout == "in\n"


def test_a_proxy_that_takes_longer_is_given_up_with_its_words(remote_project):
    through_proxy(remote_project, "echo waking the instance >&2; sleep 600")
    remote_project.sshd.configure("ConnectTimeout 3")
    error = remote_project.json("sync", expect=3)["error"]
    assert error["what"] == "the host is unreachable"
    assert "waking the instance" in error["evidence"]
    assert "timed out" in error["evidence"]
    wait_until(lambda: not remote_project.processes(), "the proxy to end")


def test_what_a_proxy_says_on_either_stream_is_shown_while_it_waits(remote_project):
    approval = remote_project.folder / "approved"
    wait = f"until [ -e {approval} ]; do sleep 0.1; done"
    through_proxy(remote_project, f"echo session 7; echo {LINK} >&2; {wait}")
    remote_project.sshd.configure("ConnectTimeout 120")
    client = remote_project.start("exec", "--", "echo", "in")
    await_stderr(client, LINK)
    approval.touch()
    assert remote_project.finish(client).stdout == "in\n"


def test_what_answers_in_place_of_sshd_is_the_evidence(remote_project):
    def turn_away(connection):
        with connection:
            connection.recv(1024)
            connection.sendall(b"Instance is paused: add credit\r\n")

    gateway = Listener(turn_away)
    remote_project.hosts(port=gateway.port)
    evidence = remote_project.json("sync", expect=3)["error"]["evidence"]
    gateway.close()
    assert evidence.startswith("Instance is paused: add credit\n")
    assert "debug" not in evidence
    assert "kex.c" not in evidence


def test_a_held_login_shows_its_link_and_waits_beyond_every_other_limit(both):
    approvals = [project.sshd.hold_logins(f"{LINK}\n") for project in both]
    for project in both:
        project.sshd.configure("LogLevel QUIET\nConnectTimeout 120")
    clients = [project.start("exec", "--", "echo", "in") for project in both]
    for client in clients:
        await_stderr(client, LINK)
    time.sleep(16)  # ssh's own limit for a silent host must not be what ends it
    for project, client, approval in zip(both, clients, approvals, strict=True):
        approval.touch()
        assert project.finish(client).stdout == "in\n"


def test_a_login_that_nobody_approves_ends_with_its_link(both):
    for project in both:
        project.sshd.hold_logins(f"{LINK}\n")
        project.sshd.configure("ConnectTimeout 4")
    for project, client in [(p, p.start("sync", "--json")) for p in both]:
        result = project.finish(client, expect=3).stdout
        assert "the login did not finish in 24 s" in result
        assert LINK in result


def test_a_jump_hosts_banner_is_shown(remote_project):
    with Sshd(remote_project.folder / "jump") as jump:
        approval = jump.hold_logins(f"{LINK}\n")
        entry = jump.config.read_text().replace("Host box", "Host jump")
        remote_project.sshd.configure(f"ConnectTimeout 120\nProxyJump jump\n{entry}")
        client = remote_project.start("exec", "--", "echo", "in")
        await_stderr(client, LINK)
        approval.touch()
        assert remote_project.finish(client).stdout == "in\n"


def test_a_banner_is_shown_once_and_cannot_steer_the_terminal(remote_project):
    remote_project.sshd.hold_logins("Down on Friday\x1b]0;title\x07\n").touch()
    done = remote_project.run("exec", "--", "true")
    assert done.stderr.count("Down on Friday") == 1
    assert "\x1b" not in done.stderr
    assert done.stdout == ""


def test_a_shell_that_holds_the_command_is_heard_on_both_streams(remote_project):
    approval = remote_project.folder / "approved"
    wait = f"until [ -e {approval} ]; do sleep 0.1; done"
    (remote_project.home / ".bashrc").write_text(f"echo pushed >&2; printf '{LINK}'; {wait}")
    client = remote_project.start("exec", "--", "echo", "in")
    await_stderr(client, f"{LINK}\npushed")
    approval.touch()
    assert remote_project.finish(client).stdout == "in\n"


def ask_for(project, answer, **options):
    """PAM shows a link, and then asks for `answer`. Returns the file of the answers given."""
    folder = project.sshd.folder
    script = f'tr -d "\\0" >{folder}/given; [ "$(cat {folder}/given)" = {answer} ]'
    (folder / "message").write_text(LINK)
    project.sshd.authenticate_by_pam(
        f"optional pam_echo.so file={folder}/message",
        f"requisite pam_exec.so expose_authtok quiet {write_script(folder / 'check', script)}",
        "required pam_permit.so",
        **options,
    )
    return folder / "given"


def test_a_question_that_nobody_can_answer_is_shown_and_gets_no_empty_answer(remote_project):
    given = ask_for(remote_project, CODE, methods="publickey,keyboard-interactive")
    error = remote_project.json("sync", expect=3)["error"]
    assert error["what"] == "the login was refused"
    assert LINK in error["evidence"]
    assert "in a terminal" in error["fix"]
    assert not given.exists()


def test_a_second_factor_is_typed_in_a_terminal(remote_project):
    ask_for(remote_project, CODE, methods="publickey,keyboard-interactive")
    user = Keyboard(remote_project, "exec", "--", "echo", "got in")
    user.await_text(LINK)
    user.answer("Password:", CODE)
    user.await_text("got in")
    assert user.process.wait(60) == 0


def test_a_second_factor_that_asks_nothing_needs_nobody(remote_project):
    """As a push to a phone."""
    methods = "publickey,keyboard-interactive"
    remote_project.sshd.authenticate_by_pam("required pam_permit.so", methods=methods)
    remote_project.run("exec", "--", "true")


@pytest.mark.parametrize("methods", ["keyboard-interactive", "publickey,password"])
def test_password_env_serves_however_the_password_is_asked_for(make_project, methods):
    project = make_project("fabric")
    project.hosts(password_env="BOX_PASSWORD")
    ask_for(project, CODE, methods=methods)
    project.run("exec", "--", "true", env={"BOX_PASSWORD": CODE})
    wrong = project.json("exec", "--", "true", env={"BOX_PASSWORD": "other"}, expect=3)
    assert "$BOX_PASSWORD" in wrong["error"]["fix"]


def test_the_users_own_askpass_may_answer(ssh_project):
    password = ssh_project.sshd.require_password()
    program = write_script(ssh_project.folder / "askpass", f"echo {shlex.quote(password)}")
    env = {"SSH_ASKPASS": str(program), "SSH_ASKPASS_REQUIRE": "force"}
    ssh_project.run("exec", "--", "true", env=env)


@pytest.mark.parametrize("checking", ["yes", "no"])
def test_the_users_own_shared_connection_spares_a_second_factor(
    ssh_project, sync_by_rsync, checking
):
    sshd = ssh_project.sshd
    control = f"{ssh_project.env['XDG_RUNTIME_DIR']}/mine"
    sshd.configure(f"ControlPath {control}\nStrictHostKeyChecking {checking}")
    subprocess.run(sshd.ssh("-MfN", "box"), check=True, stderr=subprocess.DEVNULL)
    try:
        sshd.require_password()
        sync_by_rsync(ssh_project)
    finally:
        subprocess.run(sshd.ssh("-O", "exit", "box"), check=True, capture_output=True)


def test_a_host_that_allows_one_session_is_enough(remote_project, sync_by_rsync):
    remote_project.sshd.options["MaxSessions"] = 1
    sync_by_rsync(remote_project)


def test_a_proxy_may_hand_over_its_connection(remote_project):
    body = f"""#!{BARE_PYTHON}
import socket, sys
connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))
socket.send_fds(socket.socket(fileno=1), [b"0"], [connection.fileno()])
"""
    program = write_script(remote_project.folder / "proxy", body)
    remote_project.sshd.configure(f"ProxyCommand {program} %h %p\nProxyUseFdpass yes")
    remote_project.run("exec", "--", "true")


def test_a_key_may_be_in_the_agent_that_the_configuration_names(remote_project):
    sshd, path = remote_project.sshd, f"{remote_project.env['XDG_RUNTIME_DIR']}/agent"
    with subprocess.Popen(["ssh-agent", "-Da", path], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(
                ["ssh-add", "-q", sshd.identity], env={"SSH_AUTH_SOCK": path}, check=True
            )
            subprocess.run(["ssh-keygen", "-qpN", "phrase", "-f", sshd.identity], check=True)
            sshd.configure(f"IdentityAgent {path}")
            remote_project.run("exec", "--", "true")
        finally:
            agent.terminate()


def test_a_certificate_lets_a_user_in(remote_project):
    sshd = remote_project.sshd
    sign = ["ssh-keygen", "-qs", sshd.folder / "host_key", "-I", "me", "-n", sshd.user]
    subprocess.run([*sign, f"{sshd.identity}.pub"], check=True)
    certificate = (sshd.folder / "client_key-cert.pub").rename(sshd.folder / "box-cert.pub")
    sshd.options |= {
        "AuthorizedKeysFile": "none",
        "TrustedUserCAKeys": sshd.folder / "host_key.pub",
    }
    sshd.configure(f"CertificateFile {certificate.parent}/%n-cert.pub")
    remote_project.run("exec", "--", "true")


def test_a_pasted_command_reaches_its_host(remote_project, sync_by_rsync):
    sshd = remote_project.sshd
    line = (
        f"ssh -t {sshd.user}@127.0.0.1 -p {sshd.port} -i {sshd.identity} -F /dev/null "
        f"-L {sshd.port}:localhost:{sshd.port} -o UserKnownHostsFile={sshd.known_hosts}"
    )
    remote_project.hosts(ssh=line, ssh_config=None)
    sync_by_rsync(remote_project)
