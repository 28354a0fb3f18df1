"""A real Podman with a store of its own, and a service through which it acts as Docker does.

With `--remote`, as with Docker, a daemon owns the containers: they are no children of their client.
"""

import shlex
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.rig import tools
from tests.rig.executables import BARE_PYTHON
from tests.rig.waiting import wait_until

IMAGE = "localhost/bare"


class Podman:
    def __init__(self):
        self.program = str(tools.need("podman"))
        tools.need("runc")
        tools.need("slirp4netns")
        self.folder = folder = Path(tempfile.mkdtemp(prefix="gbp", dir="/tmp"))  # for its sockets
        self.url = f"unix://{folder}/api"
        (folder / "containers.conf").write_text(f"""
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "{folder}/tmp"
[network]
network_config_dir = "{folder}/networks"
""")
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/root"\nrunroot = "{folder}/run"\n'
        )
        self.env = {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
        }
        self._env = {**self.env, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(folder)}
        with tarfile.open(folder / "image.tar", "w") as image:
            image.add(folder / "storage.conf", "etc/unused")
        self.run("import", "--quiet", folder / "image.tar", IMAGE)
        service = [self.program, "system", "service", "--time=0", self.url]
        self._service = subprocess.Popen(service, env=self._env, cwd=folder)
        wait_until((folder / "api").exists, "Podman's service")

    @property
    def mounts(self):
        """The options that lend the empty image this machine's shell and Python."""
        prefix = Path(BARE_PYTHON).parents[1]
        paths = dict.fromkeys(map(Path, ("/usr", "/bin", "/lib", "/lib64", prefix)))
        return shlex.join(f"--volume={path}:{path}:ro" for path in paths if path.exists())

    def run(self, *arguments):
        command = [self.program, *map(str, arguments)]
        return subprocess.run(
            command, env=self._env, cwd=self.folder, check=True, text=True, stdout=subprocess.PIPE
        ).stdout

    def names(self):
        """Of every container, running or not."""
        return self.run("ps", "--all", "--format={{.Names}}").split()

    def clear(self):
        self.run("rm", "--all", "--force", "--time=0")

    def close(self):
        self.clear()
        self._service.terminate()
        self._service.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
