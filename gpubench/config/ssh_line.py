"""A host's `ssh`: a destination, or a whole command as a rental page shows it."""

import os
import re
import shlex
from pathlib import Path

from gpubench.config.node import Node
from gpubench.transport.pipe import Endpoint

_OPTIONS = "1246ab:c:e:fgi:kl:m:no:p:qstvxyAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XY"
_FOR_LOGINS = "DELMNRTXYefgnqtvwxy"  # forwardings, terminals and logging
_NO_LOGIN = "GOQVWs"
_AS_SETTING = {"-J": "ProxyJump", "-S": "ControlPath"}  # so that gpubench's own come first
_EXPECTED = "must be an alias, a host name, user@host, or an ssh command that has one"
_EXAMPLE = "for example, `ssh user@host -p 2222 -i ~/.ssh/key`"


def parse(name: str, node: Node, root: Path) -> Endpoint:
    """Errors never quote the line, which may hold a password."""
    words = _words(node)
    if words[0] == "sshpass":
        raise node.error("must not hold a password", "export it, and name that as `password_env`")
    options, rest = _split(node, words[1:] if words[0] == "ssh" and words[1:] else words)
    if not rest or rest[0].startswith("-"):
        raise node.error(_EXPECTED, _EXAMPLE)
    if rest[1:] and words[0] != "ssh":
        raise node.error(_EXPECTED, "another program goes into your ssh config, as a ProxyCommand")
    if rest[1:]:
        fix = "gpubench runs its own: leave it out, or put what it prepares into `setup`"
        raise node.error("has a command after the host", fix)
    endpoint = Endpoint(name, "openssh", rest[0])
    if with_port := re.fullmatch(r"((?:[^:]+@)?)(?:([^:@]+)|\[(.+)\]):([0-9]+)", rest[0]):
        user, host, address, port = with_port.groups()
        endpoint = endpoint._replace(ssh=user + (host or address))
        options.append(("-p", port))
    for flag, value in options:
        endpoint = _with(endpoint, flag, value, node, root)
    return endpoint


def local_file(path: str, root: Path) -> str:
    return str(root / os.path.expanduser(path))


def _words(node: Node) -> list[str]:
    """Without what comes along from a web page: a prompt, its spaces, continued lines."""
    text = re.sub(r"^\$\s+|\\\s+(?=-)|\\\n|\xa0", " ", node.text().strip())
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise node.error(f"cannot be read: {str(error).lower()}") from None
    if not (words and words[0]):
        raise node.error(_EXPECTED, _EXAMPLE)
    if any(word[:1] in ("–", "—") for word in words):
        raise node.error("has a typographic dash", "write an option with a plain hyphen, as in -p")
    return words


def _split(node: Node, words: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """As ssh does: options, the host, more options, and then a command with its own."""
    if len(words) == 1:
        return [], words
    import getopt

    try:
        before, rest = getopt.getopt(words, _OPTIONS)
        after, command = getopt.getopt(rest[1:], _OPTIONS)
    except getopt.GetoptError as error:
        raise node.error(f"is no ssh command: {error.msg}", _EXAMPLE) from None
    return before + after, rest[:1] + command


def _with(endpoint: Endpoint, flag: str, value: str, node: Node, root: Path) -> Endpoint:
    if flag[1] in _NO_LOGIN:
        raise node.error(f"has {flag}, with which ssh does not log in", "leave it out")
    if flag[1] in _FOR_LOGINS:
        return endpoint
    if flag == "-p":
        port = node._replace(name=f"the port in {node.name}", value=value).integer(1, 65535)
        return endpoint._replace(port=endpoint.port or port)
    if flag in ("-i", "-F"):
        value = local_file(os.path.expandvars(value), root)
    if flag == "-F":
        return endpoint._replace(ssh_config=value)
    if flag == "-i" and not endpoint.identity:
        return endpoint._replace(identity=value)
    if flag in _AS_SETTING:
        flag, value = "-o", f"{_AS_SETTING[flag]}={value}"
    return endpoint._replace(options=(*endpoint.options, *filter(None, (flag, value))))
