"""Checks a host's key for Fabric, by the rules that ssh is given. Fabric's own accept any key."""

import subprocess
from contextlib import suppress
from pathlib import Path

import paramiko

from gpubench.contract.events import Emit
from gpubench.transport import failures, keyboard, known_hosts
from gpubench.transport.ssh_config import SshConfig


class HostKeyCheck(paramiko.MissingHostKeyPolicy):
    """paramiko is told of no key, so that each one comes here: it knows only one of each type."""

    def __init__(self, config: SshConfig, emit: Emit, attended: bool) -> None:
        self._config, self._emit, self._attended = config, emit, attended
        self._known = known_hosts.lookup(config)

    def prefer_known(self, link: paramiko.Transport) -> None:
        """A host has keys of several types, and shows the first that we ask for."""
        kinds = {known.kind for known in self._known if not known.marker}
        kinds |= {"rsa-sha2-512", "rsa-sha2-256"} if "ssh-rsa" in kinds else set()
        security = link.get_security_options()
        security.key_types = sorted(security.key_types, key=lambda kind: kind not in kinds)

    def missing_host_key(self, client: object, hostname: str, key: paramiko.PKey) -> None:
        config, endpoint = self._config, self._config.endpoint
        shown = f"{key.get_name()} {key.fingerprint}"
        evidence = f"{config.key_name} offers {shown}"
        markers = {known.marker for known in self._known if known.base64 == key.get_base64()}
        if "@revoked" in markers or self._is_on_revocation_list(key):
            raise failures.revoked_key(endpoint, evidence)
        if "" in markers or self._is_exempt():
            return
        if any(not known.marker for known in self._known):
            raise failures.changed_key(endpoint, evidence)
        if config["knownhostscommand"] or any(k.marker == "@cert-authority" for k in self._known):
            # They may know another key for it, so this one cannot be taken for new.
            more = "; only `transport: openssh` reads host certificates and KnownHostsCommand"
            raise failures.unknown_key(endpoint, evidence + more)
        rule = config.new_key(self._attended)
        question = f"{evidence}, which is unknown.\nContinue connecting (yes/no)? "
        if rule == "yes" or (rule == "ask" and keyboard.ask(question, echo=True) != "yes"):
            raise failures.unknown_key(endpoint, evidence)
        self._remember(key)
        if rule == "accept-new":
            self._emit(known_hosts.accepted(config, shown))

    def _is_exempt(self) -> bool:
        local = self._config["hostname"] in ("localhost", "127.0.0.1", "::1")
        direct = not self._config.proxy()
        return local and direct and self._config["nohostauthenticationforlocalhost"] == "yes"

    def _is_on_revocation_list(self, key: paramiko.PKey) -> bool:
        """That is plain keys or a KRL. As with ssh, one that cannot be read revokes every key."""
        if not (path := self._config["revokedhostkeys"]):
            return False
        listed = Path(path).expanduser().read_bytes()
        if not listed.startswith(b"SSHKRL"):
            return key.get_base64().encode() in listed
        command = ["ssh-keygen", "-Qf", str(Path(path).expanduser()), "/dev/stdin"]
        line = f"{key.get_name()} {key.get_base64()}\n".encode()
        return subprocess.run(command, input=line, capture_output=True).returncode != 0

    def _remember(self, key: paramiko.PKey) -> None:
        name = self._config.key_name
        if self._config["hashknownhosts"] == "yes":
            name = paramiko.HostKeys.hash_host(name)
        for path in map(Path, known_hosts.files(self._config, "userknownhostsfile")[:1]):
            with suppress(OSError):  # ssh goes on too, and the key is announced again next time
                path.parent.mkdir(mode=0o700, exist_ok=True)
                unfinished = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
                with path.open("a") as file:
                    file.write("\n" if unfinished else "")
                    file.write(f"{name} {key.get_name()} {key.get_base64()}\n")
