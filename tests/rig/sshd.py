"""A real sshd on loopback, with its own keys, home folder and list of users."""

import ctypes
import os
import pwd
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.rig import tools
from tests.rig.executables import BARE_PYTHON
from tests.rig.link import Link
from tests.rig.listener import Listener
from tests.rig.privileges import UNPRIVILEGED


def host_path(folder):
    """A host's PATH: `folder`, for stubs, which is given a python3; then nvcc and the system."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "python3").exists():
        (folder / "python3").symlink_to(BARE_PYTHON)
    found = [path.parent for path in map(tools.find, ("nvcc", "rsync")) if path]
    return os.pathsep.join(dict.fromkeys(map(str, [folder, *found, "/usr/bin", "/bin"])))


class Sshd:
    """Serves `ssh -F CONFIG box`, as the user who runs the tests.

    Each connection gets its own `sshd -i`, so a change holds from the next connection on.
    nss_wrapper shows sshd a passwd file of ours; only another shell and passwords cannot do
    without it.
    """

    def __init__(self, folder):
        self.folder = folder
        self.user = pwd.getpwuid(os.getuid()).pw_name
        self.home = folder / "home"
        self.bin = folder / "bin"
        self.config = folder / "ssh_config"
        self.known_hosts = folder / "known_hosts"
        self.identity = folder / "client_key"
        self.log = folder / "sshd.log"
        self.env = {"HOME": str(self.home), "PATH": host_path(self.bin)}  # of each session
        self.link = None
        self._program = tools.need("sshd")
        self._shell = shutil.which("bash")
        self._password_hash = None
        self._sessions = []
        self._forced = "none"
        self._pam = {}  # the environment that gives sshd a PAM stack of ours
        self.options = {}  # more of sshd's, or others in place of the usual ones

        self.home.mkdir(exist_ok=True)
        _make_key(self.identity)
        _make_key(folder / "host_key")
        if os.geteuid() == 0:  # root's sshd confines its unprivileged half to this empty folder
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        self._listener = Listener(self._serve)
        self._introduce(self._listener.port)

    @property
    def connections(self):
        """How many connections have been made so far."""
        return len(self._sessions)

    def behind_link(self, round_trip_s=0.0):
        """Routes `box` through a Link, and returns it."""
        self.link = Link(self._listener.port, round_trip_s)
        self._introduce(self.link.port)
        return self.link

    def use_shell(self, name):
        tools.need("libnss_wrapper.so")
        self._shell = tools.need(name)

    def greet(self, text="Welcome to box!"):
        """Makes the login shell print `text` before every command."""
        for name in (".bashrc", ".tcshrc", ".zshenv", ".config/fish/config.fish"):
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(f"cat {self.folder}/greeting\n")
        (self.folder / "greeting").write_text(text)

    def drop_privileges(self):
        """Binds every session by the modes of files, as it would bind any user but root."""
        self._forced = shlex.join([*UNPRIVILEGED, "sh", "-c", 'eval "$SSH_ORIGINAL_COMMAND"'])

    def require_password(self):
        """Refuses keys from now on, and returns the password."""
        tools.need("libnss_wrapper.so")
        password = secrets.token_urlsafe()
        crypt = ctypes.CDLL("libcrypt.so.1").crypt
        crypt.restype = ctypes.c_char_p
        self._password_hash = crypt(password.encode(), b"$6$gpubench$").decode()
        return password

    def hold_logins(self, banner):
        """Shows `banner`, and then lets no one in until the file that it returns exists."""
        approval = self.folder / "approved"
        (self.folder / "banner").write_text(banner)
        wait = f"until [ -e {approval} ] || ! kill -0 $PPID; do sleep 0.1; done"
        self.options |= {
            "Banner": self.folder / "banner",
            "AuthorizedKeysFile": "none",
            "AuthorizedKeysCommand": f'/bin/sh -c "{wait}; cat {self.identity}.pub"',
            "AuthorizedKeysCommandUser": self.user,
        }
        return approval

    def authenticate_by_pam(self, *lines, methods="keyboard-interactive"):
        """`lines` are the `auth` lines of a PAM stack, without that word."""
        stack = [f"auth {line}" for line in lines]
        stack += [f"{kind} required pam_permit.so" for kind in ("account", "session")]
        (self.folder / "pam").mkdir()
        (self.folder / "pam/sshd").write_text("\n".join(stack) + "\n")
        self._pam = {
            "LD_PRELOAD": f"{tools.need('libnss_wrapper.so')} {tools.need('libpam_wrapper.so')}",
            "PAM_WRAPPER": "1",
            "PAM_WRAPPER_SERVICE_DIR": str(self.folder / "pam"),
        }
        self.options |= {"UsePAM": "yes", "AuthenticationMethods": methods}

    def configure(self, text):
        """Adds to the user's ssh configuration for `box`."""
        with self.config.open("a") as config:
            config.write(f"{text}\n")

    def change_host_key(self):
        _make_key(self.folder / "host_key")

    def forget_host_key(self):
        self.known_hosts.write_text("")

    def ssh(self, *arguments):
        """The command line of a plain ssh that knows `box`."""
        return ["ssh", "-F", str(self.config), *arguments]

    def close(self):
        """Ends every connection; the port then refuses new ones."""
        if self.link:
            self.link.close()
        self._listener.close()
        for process in self._sessions:
            process.terminate()
            process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _introduce(self, port):
        self.port = port
        key = (self.folder / "host_key.pub").read_text()
        self.known_hosts.write_text(f"[127.0.0.1]:{port} {key}")
        self.config.write_text(
            f"""Host box
    HostName 127.0.0.1
    Port {port}
    User {self.user}
    IdentityFile {self.identity}
    IdentitiesOnly yes
    UserKnownHostsFile {self.known_hosts}
    GlobalKnownHostsFile /dev/null
    UpdateHostKeys no
"""
        )

    def _serve(self, connection):
        command = [self._program, "-i", "-f", "/dev/null", "-E", self.log]
        command += [f"-o{name}={value}" for name, value in self._options().items()]
        with connection:
            process = subprocess.Popen(
                command,
                env=self._users() | self._pam,
                stdin=connection,
                stdout=connection,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._sessions.append(process)

    def _options(self):
        return {
            "HostKey": self.folder / "host_key",
            "AuthorizedKeysFile": f"{self.identity}.pub",
            "AuthenticationMethods": "password" if self._password_hash else "publickey",
            "ForceCommand": self._forced,
            "PermitRootLogin": "yes",
            "PermitUserRC": "no",
            "StrictModes": "no",  # it objects to /tmp
            "UsePAM": "no",
            "Subsystem": "sftp internal-sftp",
            "SetEnv": " ".join(f'"{name}={value}"' for name, value in self.env.items()),
            **self.options,
        }

    def _users(self):
        """Writes the account files, and returns the environment in which sshd believes them."""
        wrapper = tools.find("libnss_wrapper.so")
        if wrapper is None:
            return {}
        files = {
            "passwd": f"{self.user}:x:{os.getuid()}:{os.getgid()}::{self.home}:{self._shell}\n"
            "sshd:x:65534:65534::/run/sshd:/bin/false\n",
            "shadow": f"{self.user}:{self._password_hash or '*'}:20000:0:99999:7:::\n",
            "group": f"{self.user}:x:{os.getgid()}:\n",
        }
        for name, text in files.items():  # renamed into place: another sshd may be reading
            (self.folder / "draft").write_text(text)
            (self.folder / "draft").replace(self.folder / name)
        paths = {f"NSS_WRAPPER_{name.upper()}": str(self.folder / name) for name in files}
        return {"LD_PRELOAD": str(wrapper), **paths}


def _make_key(path):
    path.unlink(missing_ok=True)
    command = [tools.need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path]
    subprocess.run(command, check=True)
