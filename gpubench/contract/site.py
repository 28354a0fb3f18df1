"""A host as the agent sees it: where the project lives there, and what its work is given."""

import os
from pathlib import Path
from typing import NamedTuple, Optional
from urllib.parse import urlsplit

from gpubench.contract.calls import NOTHING, Call
from gpubench.contract.errors import BadInput


class Service(NamedTuple):
    """The host's own server, which gpubench did not start."""

    url: str
    engine: str = ""
    log: str = ""
    stop: str = ""  # bash
    start: str = ""
    api_key_env: str = ""  # the laptop's variable; its value is never part of a site

    @property
    def log_path(self) -> Optional[Path]:
        return host_path(self.log) if self.log else None

    def why_refused(self, key: str) -> str:
        """Completes a sentence about a page that has answered 401."""
        if not self.api_key_env:
            return "needs a key: give the service `api_key_env` in hosts.yaml"
        if not key:
            return f"needs a key, and ${self.api_key_env} is not set where gpubench runs"
        return f"refuses the key in ${self.api_key_env}"


class Site(NamedTuple):
    name: str
    dir: str
    in_place: bool = False  # `dir` is the user's own checkout, which a sync must not touch
    python: str = ""
    cuda: str = ""
    ccbin: str = ""
    env: dict[str, str] = {}  # noqa: RUF012
    setup: str = ""
    service: Optional[Service] = None
    slurm: Optional[tuple[str, ...]] = None  # on a login node: the options for sbatch

    @property
    def on_slurm(self) -> bool:
        return self.slurm is not None

    @property
    def mirror(self) -> Path:
        return host_path(self.dir)

    @property
    def state(self) -> Path:
        return self.mirror / ".gpubench"

    @property
    def interpreter(self) -> str:
        """The Python of the user's scripts and servers, which need not be the agent's."""
        return program_path(self.python or "python3")


def host_path(text: str) -> Path:
    """`~` is the host's home, and so is the start of a relative path."""
    return Path.home() / os.path.expanduser(text)


def program_path(text: str) -> str:
    """A bare name is left for the PATH to resolve."""
    return str(host_path(text)) if "/" in text else text


VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"

SHARE_SERVICE_KEY = Call("secrets:keep_service_key", str, NOTHING)


def is_set_by_gpubench(variable: str) -> bool:
    """For a job's programs, so that neither a target's `env` nor --env may set it."""
    return variable == VISIBLE_DEVICES or variable.startswith("GPUBENCH_")


def host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    try:
        return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise BadInput(f"{url} has no valid port", fix="correct it in hosts.yaml") from None
