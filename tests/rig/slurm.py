"""A real Slurm of one node on loopback, with its own munge key, ports and folders."""

import os
import pwd
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.rig import tools
from tests.rig.waiting import wait_until

NODE = "gpu01"
GPUS = 4

# Where the system allows it, the node has a host name and process ids of its own.
_APART = ["unshare", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
_RENAMED = ["sh", "-c", f'hostname {NODE} && "$@"', "node"]


class Cluster:
    """Partition `gpu` runs jobs. In `closed` they stay queued, until `release`."""

    def __init__(self):
        programs = {name: tools.need(name) for name in ("munged", "slurmctld", "slurmd", "sbatch")}
        self._folder = Path(
            tempfile.mkdtemp(prefix="slurm", dir="/tmp")
        )  # sockets' paths are short
        self._folder.chmod(0o755)
        self._daemons = []
        self.env = {"SLURM_CONF": str(self._folder / "slurm.conf")}
        # Slurm listens on the address of the host's name, so that is made to be loopback.
        self._resolver = {
            "LD_PRELOAD": str(tools.need("libnss_wrapper.so")),
            "NSS_WRAPPER_HOSTS": str(self._folder / "hosts"),
        }
        self.apart = (
            subprocess.run([*_APART, *_RENAMED, "true"], capture_output=True).returncode == 0
        )
        try:
            self._configure()
            self._start_munge(programs["munged"])
            self._start(programs["slurmctld"], "-D")
            wrapper = [*_APART, *_RENAMED] if self.apart else []
            self._start(*wrapper, programs["slurmd"], "-D", "-N", NODE)
            wait_until(self._is_up, f"the node; see {self._folder}")
        except BaseException:
            self.close()
            raise

    def admit(self, project, slurm=None, **keys):
        """Makes the project's host a login node. `keys` are the host's, as for `hosts`."""
        resolver = shlex.join(f"{name}={value}" for name, value in self._resolver.items())
        project.stub("srun", f'exec env {resolver} {tools.need("srun")} "$@"')
        while len(project.smi.state["cards"]) < GPUS:
            project.smi.add()
        keys = {"require_gpu": True, **keys, "env": {**self.env, **keys.get("env", {})}}
        project.hosts(slurm={"partition": "gpu", **(slurm or {})}, **keys)
        return project

    def run(self, *command, check=True):
        env = {"PATH": os.environ["PATH"], **self.env}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=check).stdout

    def jobs(self):
        """The state of each job that has not ended, by its id."""
        return dict(line.split() for line in self.run("squeue", "-ho", "%i %T").splitlines())

    def steps(self):
        """The names of what runs inside the jobs."""
        return self.run("squeue", "--steps", "--noheader", "--format=%j").split()

    def field(self, job, code):
        """One of squeue's fields, such as %T, also of a job that has ended."""
        return self.run("squeue", "-h", "--states=all", f"--jobs={job}", "-o", code).strip()

    def occupy(self, gpus):
        """Someone else's job takes the first cards."""
        options = ("--parsable", f"--gres=gpu:{gpus}", "--output=/dev/null", "--chdir=/")
        job = self.run("sbatch", *options, "--wrap=exec sleep 600").strip()
        wait_until(lambda: self.jobs()[job] == "RUNNING", "the other job to start")
        return job

    def release(self, job):
        self.run("scontrol", "update", f"JobId={job}", "Partition=gpu")

    def expire(self, job):
        """Brings its time limit forward. The controller looks every 30 s."""
        self.run("scontrol", "update", f"JobId={job}", "EndTime=now+1")

    def clear(self):
        if jobs := self.jobs():
            self.run("scancel", *jobs)
        wait_until(lambda: not self.jobs(), "the queue to empty")

    def close(self):
        for daemon in reversed(self._daemons):
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _is_up(self):
        for daemon in self._daemons:
            assert daemon.poll() is None, (self._folder / "log").read_text()
        return self.run("sinfo", "-ho", "%t", "-p", "gpu", check=False).strip() == "idle"

    def _start(self, *command):
        with (self._folder / "log").open("ab") as log:
            daemon = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *command],  # even if the tests are killed
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **self.env, **self._resolver},
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._daemons.append(daemon)

    def _start_munge(self, program):
        key = self._folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        files = [f"--{name}-file={self._folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self._start(program, "--foreground", "--force", f"--socket={self._folder}/munge", *files)
        wait_until((self._folder / "munge").exists, "munged")

    def _configure(self):
        folder, user = self._folder, pwd.getpwuid(os.getuid()).pw_name
        with ExitStack() as held:
            sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab"]
            controller_port, node_port = (each.getsockname()[1] for each in sockets)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        for number in range(GPUS):  # Slurm only numbers cards that have a device file
            (folder / f"card{number}").symlink_to("/dev/null")
        (folder / "hosts").write_text(f"127.0.0.1 localhost {NODE} {socket.gethostname()}\n")
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/card[0-{GPUS - 1}]\n")
        (folder / "slurm.conf").write_text(
            f"""ClusterName=rig
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig={folder}/plugstack.conf
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
KillWait=5
GresTypes=gpu
NodeName={NODE} NodeAddr=127.0.0.1 CPUs=8 RealMemory=4096 Gres=gpu:{GPUS}
PartitionName=gpu Nodes={NODE} MaxTime=60 Default=YES
PartitionName=closed Nodes={NODE} State=DOWN
"""
        )
