"""Proves who we are to a host, for Fabric: by keys, a password, answers, or several of them."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, cast

import paramiko
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob, UnknownKeyType

from gpubench.contract.errors import BadInput
from gpubench.transport import failures, keyboard
from gpubench.transport.ssh_config import SshConfig
from gpubench.transport.transcript import Transcript

_LOOK_S = 0.05


class _Attempt(NamedTuple):
    method: str
    make: Callable[[], list[str]]  # returns the methods by which the host wants more proof


class _Unanswered(paramiko.SSHException):
    pass


class Login:
    """A paramiko `auth_strategy`."""

    def __init__(self, config: SshConfig, said: Transcript, attended: bool) -> None:
        self._config, self._said, self._attended = config, said, attended
        self._user, self._banner = config["user"], b""
        self._deadline = None if attended or not config.login_s else time.time() + config.login_s
        variable = config.endpoint.password_env
        self._password = os.environ.get(variable, "")
        if variable and not self._password:
            fix = "export the host's password in it"
            raise BadInput(f"${variable} is not set", where=config.endpoint.name, fix=fix)

    def authenticate(self, transport: paramiko.Transport) -> None:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(_LOOK_S):
                self._hear(transport)
                if self._is_late():
                    transport.close()

        transport.auth_timeout = float("inf")
        threading.Thread(target=watch, daemon=True).start()
        try:
            self._try_each(transport)
        except (paramiko.SSHException, EOFError, OSError) as error:
            if self._is_late():
                raise failures.login_held(self._config, self._said.text()) from None
            self._said.add(str(error))
            asked = isinstance(error, _Unanswered)
            raise failures.login_refused(self._config, self._said.text(), asked) from None
        finally:
            over.set()

    def _is_late(self) -> bool:
        return self._deadline is not None and time.time() > self._deadline

    def _hear(self, link: paramiko.Transport) -> None:
        banner = cast(bytes | None, link.auth_handler and link.auth_handler.banner)
        if banner and banner != self._banner:
            self._banner = banner
            self._said.add(banner.decode(errors="replace"))

    def _try_each(self, link: paramiko.Transport) -> None:
        """Like ssh, it first asks what is allowed: sshd sends its banner only with an answer."""
        allowed = self._try(link, _Attempt("none", partial(link.auth_none, self._user))) or []
        untried = list(self._attempts(link))
        while not link.is_authenticated():
            attempt = next((each for each in untried if each.method in allowed), None)
            if not (attempt and link.is_active()):
                denial = f"{self._user}: Permission denied ({','.join(allowed)})"
                raise paramiko.AuthenticationException(denial)
            untried.remove(attempt)
            allowed = self._try(link, attempt) or allowed

    def _try(self, link: paramiko.Transport, attempt: _Attempt) -> list[str] | None:
        """Returns the methods that the host allows next, if it has said."""
        try:
            return attempt.make()
        except paramiko.BadAuthenticationType as error:
            return error.allowed_types
        except paramiko.AuthenticationException:
            return None
        finally:
            self._hear(link)

    def _attempts(self, link: paramiko.Transport) -> Iterator[_Attempt]:
        user, password = self._user, self._password
        if password:
            yield _Attempt("password", partial(link.auth_password, user, password, None, False))
        if self._config["pubkeyauthentication"] not in ("no", "false"):
            for key in _keys(self._config):
                yield _Attempt("publickey", partial(link.auth_publickey, user, key))
        converse = partial(link.auth_interactive, user, self._answer)
        for _ in range(int(self._config["numberofpasswordprompts"]) if self._attended else 1):
            yield _Attempt("keyboard-interactive", converse)
            if not password:
                yield _Attempt("password", partial(self._ask_password, link))

    def _ask_password(self, link: paramiko.Transport) -> list[str]:
        password = self._ask(f"{self._user}@{self._config['hostname']}'s password: ", echo=False)
        return link.auth_password(self._user, password, fallback=False)

    def _answer(self, title: str, text: str, prompts: Sequence[tuple[str, bool]]) -> list[str]:
        """The password is given once, and only for a password: the next question wants a code."""
        for line in filter(None, (title, text)):
            self._said.add(line)
        answers = []
        for prompt, echo in prompts:
            if self._password and not echo and "pass" in prompt.lower().replace("passcode", ""):
                if message := prompt.rstrip().rpartition("\n")[0]:
                    self._said.add(message)
                answers.append(self._password)
                self._password = ""
            else:
                answers.append(self._ask(prompt, echo))
        return answers

    def _ask(self, prompt: str, echo: bool) -> str:
        if not self._attended or self._config["batchmode"] == "yes":
            raise _Unanswered(keyboard.UNANSWERED + prompt)
        self._said.show()
        return keyboard.ask("".join(c for c in prompt if c.isprintable() or c == "\n"), echo)


def _keys(config: SshConfig) -> list[paramiko.PKey]:
    """The configured ones first: a host hangs up after a few that are wrong."""
    paths = config.files("identityfile")
    keys = []
    for path in paths:
        for certificate in (*config.files("certificatefile"), None):
            # One that has a passphrase, or is a security key's, may be in the agent.
            with suppress(paramiko.SSHException, UnknownKeyType, ValueError, TypeError, OSError):
                key = paramiko.PKey.from_path(path)
                if certificate:
                    key.load_certificate(certificate)
                keys.append(key)
    public = set()
    for path in paths:
        with suppress(OSError, ValueError):
            public.add(PublicBlob.from_file(path.removesuffix(".pub") + ".pub").key_blob)
    held = [key for key in _Agent(config).get_keys() if key not in keys]
    named = [key for key in held if key.asbytes() in public]
    others = [] if config["identitiesonly"] == "yes" else [k for k in held if k not in named]
    return [*keys, *named, *others]


class _Agent(AgentSSH):
    """paramiko's own knows no IdentityAgent."""

    def __init__(self, config: SshConfig) -> None:
        super().__init__()
        path = config.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        if path == "SSH_AUTH_SOCK" or path.startswith("$"):
            path = os.environ.get(path.removeprefix("$"), "none")
        if path not in ("", "none"):
            with suppress(OSError, paramiko.SSHException):
                connection = socket.socket(socket.AF_UNIX)
                connection.connect(path)
                self._connect(connection)  # type: ignore[attr-defined]
