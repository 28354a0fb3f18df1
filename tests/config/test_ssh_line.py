"""These addresses are only parsed."""

import json

import pytest

from gpubench.config import hosts
from gpubench.contract.errors import BadInput


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")

    def read(line, **keys):
        (tmp_path / "hosts.yaml").write_text(json.dumps({"hosts": {"a": {"ssh": line, **keys}}}))
        return hosts.load(tmp_path).hosts["a"].endpoint

    return read


@pytest.mark.parametrize(
    "line",
    [
        "ssh root@203.0.113.7 -p 40022",
        "ssh -p 40022 root@203.0.113.7 -L 8080:localhost:8080",
        "$ ssh -tt -p40022 -NfL 8888:localhost:8888 root@203.0.113.7\n",
        "root@203.0.113.7 -p 40022",
        "root@203.0.113.7:40022",
        "ssh\xa0root@203.0.113.7\xa0-p\xa040022",
        "ssh root@203.0.113.7 \\\n  -p 40022",
        "ssh root@203.0.113.7 \\ -p 40022",
    ],
)
def test_a_pasted_line_gives_its_host_and_port(endpoint, line):
    assert endpoint(line) == endpoint("root@203.0.113.7", port=40022)


@pytest.mark.parametrize(
    "name", ["ssh", "2001:db8::7", "me@lab@gate", "ssh://me@gate:2222", "ssh://gate:2222"]
)
def test_a_destination_reaches_ssh_as_it_is(endpoint, name):
    assert (endpoint(name).ssh, endpoint(name).port) == (name, None)


def test_files_are_found_and_other_options_are_passed_on(endpoint, tmp_path):
    read = endpoint("ssh -i ~/a -i 'my key' -F $HOME/c -4 -l me -J gate box -o 'ProxyCommand x %h'")
    assert (read.ssh, read.identity, read.ssh_config) == ("box", "/home/me/a", "/home/me/c")
    assert read.options == (
        *("-i", f"{tmp_path}/my key", "-4", "-l", "me"),
        *("-o", "ProxyJump=gate", "-o", "ProxyCommand x %h"),
    )


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("ssh box -t docker exec -it ct bash", "a command after the host"),
        ("ssh -p 22", "must be an alias"),
        ("gcloud compute ssh box", "must be an alias"),
        ("ssh box -p", "requires argument"),
        ("ssh box -p http", "1 to 65535"),
        ("ssh box –p 22", "typographic dash"),
        ("ssh box -i 'key", "no closing quotation"),
        ("ssh -W a:22 box", "does not log in"),
        ("sshpass -p hunter2 ssh box", "password"),
    ],
)
def test_a_line_that_cannot_be_followed_says_why(endpoint, line, complaint):
    with pytest.raises(BadInput, match=complaint) as raised:
        endpoint(line)
    assert "hunter2" not in str(raised.value.problem)


def test_a_key_may_repeat_the_line_but_not_contradict_it(endpoint):
    assert endpoint("ssh box -p 2222", port=2222).port == 2222
    with pytest.raises(BadInput, match="differs from the 2222"):
        endpoint("ssh box -p 2222", port=22)
