"""What nvidia-smi says of the cards and the processes on them: three queries and their parsers."""

import os
import pwd
import re
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Optional

from gpubench.agent.context import Context
from gpubench.agent.environment import environment
from gpubench.agent.process import commands, memory, running
from gpubench.contract.errors import HostError
from gpubench.contract.gpus import MIB, Gpu, Survey, Tenant
from gpubench.contract.site import Site

TIMEOUT_S = 20.0  # eight cards without persistence mode take several seconds to answer
OFF_PATH = ("/usr/lib/wsl/lib", "/usr/local/nvidia/bin")  # where WSL and Kubernetes mount it

# The name comes last, because it may hold commas and nvidia-smi quotes nothing.
FIELDS = (
    "index",
    "uuid",
    "compute_cap",
    "memory.total",
    "memory.used",
    "memory.free",
    "mig.mode.current",
    "utilization.gpu",
    "clocks.current.sm",
    "clocks.max.sm",
    "clocks_event_reasons.active",
    "compute_mode",
    "name",
)
_OLDER_NAMES = {"clocks_event_reasons.active": "clocks_throttle_reasons.active"}
_CSV = "--format=csv,noheader,nounits"

# NVML's bits for a clock that is held down. Idleness and a user's own setting are not among them.
_THROTTLES = {
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x20: "thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "power brake",
}
_NO_DEVICES = 6
_ANSWERED = (0, 14)  # 14 adds a warning about the card's infoROM to a complete answer
_FIXES = {
    9: "load the NVIDIA driver, or start the container with access to the GPUs",
    12: "install the driver's libnvidia-ml.so, or add its folder to LD_LIBRARY_PATH",
    15: "a GPU has fallen off the bus: see dmesg, and have the host rebooted",
    18: "the driver was upgraded while loaded: have the host rebooted, or its modules reloaded",
}
_FIX = "run nvidia-smi on the host, and look for NVRM lines in dmesg"


def survey(env: Mapping[str, str], timeout_s: float = TIMEOUT_S) -> Survey:
    """The driver, the cards and their tenants. Raises HostError if the driver is at fault."""
    gpus = with_tenants(env, timeout_s=timeout_s)
    if not gpus:
        return Survey()
    driver, cuda = parse_versions(_ask(env, ["--version"], timeout_s)[1])
    if not driver:  # older drivers lack --version, and have both in the heading of their table
        driver, cuda = parse_versions(_ask(env, [], timeout_s)[1])
    return Survey(driver, cuda, gpus)


def with_tenants(
    env: Mapping[str, str], uuid: Optional[str] = None, timeout_s: float = TIMEOUT_S
) -> tuple[Gpu, ...]:
    """As `cards`. The two queries run at once, since a job waits for them after each program."""
    with ThreadPoolExecutor() as pool:
        found = pool.submit(tenants, env, timeout_s)
        gpus = cards(env, uuid, timeout_s)
    return tuple(gpu._replace(tenants=found.result().get(gpu.uuid, ())) for gpu in gpus)


def tenants(env: Mapping[str, str], timeout_s: float = TIMEOUT_S) -> dict[str, tuple[Tenant, ...]]:
    """The compute processes, by their card's uuid."""
    query = ["--query-compute-apps=gpu_uuid,pid,used_gpu_memory,process_name", _CSV]
    found = parse_tenants(_checked(*_ask(env, query, timeout_s)))
    return {uuid: tuple(map(_identified, listed)) for uuid, listed in found.items()}


def cards(
    env: Mapping[str, str], uuid: Optional[str] = None, timeout_s: float = TIMEOUT_S
) -> tuple[Gpu, ...]:
    """Every card, or the one named, without tenants: a single query, cheap enough to poll."""
    if find(env) is None:
        return ()
    asked = {field: field for field in FIELDS}
    while True:
        query = [f"--query-gpu={','.join(asked.values())}", _CSV]
        status, output = _ask(env, [*query, f"--id={uuid}"] if uuid else query, timeout_s)
        rejected = re.search(r'Field "(.+?)" is not a valid field', output)
        if rejected is None or rejected[1] not in asked.values():
            break
        if rejected[1] in _OLDER_NAMES:
            asked[rejected[1]] = _OLDER_NAMES[rejected[1]]
        else:
            asked = {field: name for field, name in asked.items() if name != rejected[1]}
    if status == _NO_DEVICES:
        return ()
    gpus = parse_cards(_checked(status, output), tuple(asked))
    if not gpus and output.strip():
        raise HostError("nvidia-smi's answer lists no GPU", evidence=output.strip(), fix=_FIX)
    return tuple(_with_system_memory(gpu) if gpu.unified else gpu for gpu in gpus)


def find(env: Mapping[str, str], off_path: Sequence[str] = OFF_PATH) -> Optional[str]:
    return shutil.which(
        "nvidia-smi", path=os.pathsep.join([env.get("PATH", os.defpath), *off_path])
    )


def parse_cards(output: str, fields: Sequence[str] = FIELDS) -> tuple[Gpu, ...]:
    """Reads one row of `fields` per card, passing over the warnings printed among them."""
    rows = (dict(zip(fields, line.split(", ", len(fields) - 1))) for line in output.splitlines())
    return tuple(_card(row) for row in rows if len(row) == len(fields) and row["index"].isdigit())


def parse_tenants(output: str) -> dict[str, list[Tenant]]:
    """Reads rows of uuid, pid, memory and name, and groups them by uuid."""
    tenants: dict[str, list[Tenant]] = {}
    for uuid, pid, used, name in re.findall(r"^(\S+), (\d+), (.*?), ?(.*)$", output, re.MULTILINE):
        tenants.setdefault(uuid, []).append(Tenant(int(pid), _known(name), parse_bytes(used)))
    return tenants


def parse_versions(output: str) -> tuple[str, str]:
    """The driver's version and its CUDA's. From 610 on they are labelled KMD and CUDA UMD."""
    driver = re.search(r"(?:driver|KMD) version *: *(\d[\d.]*)", output, re.IGNORECASE)
    cuda = re.search(r"CUDA (?:UMD )?version *: *(\d[\d.]*)", output, re.IGNORECASE)
    return driver[1] if driver else "", cuda[1] if cuda else ""


def _card(row: Mapping[str, str]) -> Gpu:
    capability = _known(row.get("compute_cap", ""))
    reasons = int(_known(row.get("clocks_event_reasons.active", "")) or "0", 16)
    mig = row.get("mig.mode.current") == "Enabled"
    return Gpu(
        number=int(row["index"]),
        uuid=row["uuid"],
        name=row["name"].strip(),
        arch=capability and f"sm_{capability.replace('.', '')}",
        total_bytes=parse_bytes(row["memory.total"]),
        used_bytes=parse_bytes(row["memory.used"]),
        free_bytes=parse_bytes(row["memory.free"]),
        unified=not mig and row["memory.total"].strip("[]") in ("N/A", "Not Supported"),
        mig=mig,
        utilization=_number(row.get("utilization.gpu", "")),
        sm_clock_mhz=_number(row.get("clocks.current.sm", "")),
        max_sm_clock_mhz=_number(row.get("clocks.max.sm", "")),
        throttling=tuple(name for bit, name in _THROTTLES.items() if reasons & bit),
        compute_mode=_known(row.get("compute_mode", "")),
    )


def _known(value: str) -> str:
    """nvidia-smi writes its excuses in brackets: [N/A], [Insufficient Permissions], [Not Found]."""
    return "" if value.startswith("[") or value == "N/A" else value.strip()


def _number(value: str) -> Optional[int]:
    digits = re.match(r"\d+", value)
    return int(digits[0]) if digits else None


def parse_bytes(value: str) -> Optional[int]:
    mebibytes = _number(value)
    return None if mebibytes is None else mebibytes * MIB


def _with_system_memory(gpu: Gpu) -> Gpu:
    total, free = memory.of_machine()
    return gpu._replace(total_bytes=total, used_bytes=total - free, free_bytes=free)


def _identified(tenant: Tenant) -> Tenant:
    uid = running.uid(tenant.pid)
    # If nvidia-smi could not find its name, whatever has its pid here is another process.
    if uid is None or not tenant.name:
        return tenant
    try:
        return tenant._replace(visible=True, user=pwd.getpwuid(uid).pw_name)
    except KeyError:
        return tenant._replace(visible=True, user=str(uid))


def _ask(env: Mapping[str, str], arguments: Sequence[str], timeout_s: float) -> tuple[int, str]:
    command = [find(env) or "nvidia-smi", *arguments]
    try:
        done = commands.run(command, env, timeout_s=timeout_s)
    except TimeoutError:
        raise HostError(
            f"nvidia-smi gave no answer in {timeout_s:g} s: a GPU or its driver hangs",
            evidence=" ".join(command),
            fix=_FIX,
        ) from None
    except OSError as error:
        raise HostError("nvidia-smi cannot be started", evidence=str(error), fix=_FIX) from None
    return done.returncode, done.stdout + done.stderr


def _checked(status: int, output: str) -> str:
    if status not in _ANSWERED:
        raise HostError(
            f"the NVIDIA driver is not working: nvidia-smi exited with {status}",
            evidence=output.strip(),
            fix=_FIXES.get(status, _FIX),
        )
    return output


def of_site(context: Context, site: Site) -> Survey:
    return survey(environment(site))
