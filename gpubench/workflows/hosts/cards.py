"""Which of a host's cards a command may use."""

from gpubench.contract.errors import BadInput
from gpubench.contract.gpus import GpuPolicy
from gpubench.workflows.hosts.remote import Remote


def policy(remote: Remote, gpus: tuple[str, ...]) -> GpuPolicy:
    """The host's, with `--gpu` in place of its `gpus`."""
    if gpus and remote.site.on_slurm:
        raise BadInput("--gpu cannot be used where Slurm chooses the GPUs", fix="leave it out")
    return remote.host.gpu._replace(permitted=gpus or remote.host.gpu.permitted)
