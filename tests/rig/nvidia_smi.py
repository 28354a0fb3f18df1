"""A stand-in for nvidia-smi. Tests hold a `Smi`; the program that it installs runs this file.

    smi.add()                                   # an RTX PRO 6000, unless told otherwise
    smi.tenant(0, pid=4242, used_mib=86_000)
    smi.update(0, sm_clock_mhz=900)             # seen by the next query, also in mid-run

A string in place of a figure is printed as it is, for example "[N/A]".
"""

import json
import os
import shlex
import sys
import time

CARD = {
    "name": "NVIDIA RTX PRO 6000 Blackwell Server Edition",
    "compute_cap": "12.0",
    "total_mib": 97_887,
    "used_mib": 0,  # besides the tenants' memory
    "free_mib": None,  # None: what is left
    "mig": "[N/A]",
    "instances": [],  # the MiB of each MIG instance; the first is named MIG-0, and so on
    "utilization": 0,
    "sm_clock_mhz": 2400,
    "max_sm_clock_mhz": 2430,
    "reasons": 0,  # NVML's bit mask of clock events
    "compute_mode": "Default",
}


class Smi:
    """Installs nvidia-smi in `folder`, at first with no cards."""

    def __init__(self, folder):
        self.program = folder / "nvidia-smi"
        self.file = folder / "nvidia-smi.json"
        folder.mkdir(parents=True, exist_ok=True)
        command = [os.path.realpath(sys.executable), "-IS", __file__, str(self.file)]
        self.program.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        self.program.chmod(0o755)
        self._save({"driver": "580.82.07", "cuda": "13.0", "cards": [], "fault": None})

    @property
    def state(self):
        return json.loads(self.file.read_text())

    @property
    def calls(self):
        """The arguments of each call so far. One that is being noted just now is left out."""
        log = self.file.with_suffix(".json.calls")
        *whole, _ = log.read_text().split("\n") if log.exists() else [""]
        return [json.loads(line) for line in whole]

    def add(self, **keys):
        """Adds a card with any of CARD's keys, and returns its uuid."""
        cards = self.state["cards"]
        uuid = f"GPU-feed0000-0000-4000-8000-{len(cards):012}"
        self.set(cards=[*cards, {**CARD, "uuid": uuid, "tenants": []}])
        self.update(len(cards), **keys)
        return keys.get("uuid", uuid)

    def update(self, number, **keys):
        """Changes a card; `tenants=[]` empties it."""
        cards = self.state["cards"]
        assert keys.keys() <= cards[number].keys(), f"a card has the keys {list(cards[number])}"
        cards[number].update(keys)
        self.set(cards=cards)

    def tenant(self, number, pid, used_mib=1024, name="python", while_alive=False, instance=None):
        """Puts a process on a card; `while_alive` takes it off again when that pid has ended."""
        tenant = {"pid": pid, "used_mib": used_mib, "name": name, "while_alive": while_alive}
        tenant["instance"] = instance
        self.update(number, tenants=[*self.state["cards"][number]["tenants"], tenant])

    def fail(self, output="Failed to initialize NVML: Driver/library version mismatch", status=18):
        self.set(fault={"output": output, "status": status, "after_s": 0})

    def hang(self):
        self.set(fault={"output": "", "status": 255, "after_s": 120})

    def set(self, **keys):
        """Changes `driver`, `cuda`, `cards` or `fault` (None mends it)."""
        self._save({**self.state, **keys})

    def _save(self, state):
        draft = self.file.with_suffix(".draft")
        draft.write_text(json.dumps(state))
        draft.replace(self.file)


def _tenants(card):
    return [t for t in card["tenants"] if not t["while_alive"] or _alive(t["pid"])]


def _alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def _card_fields(state, number, card):
    total, used, free = card["total_mib"], card["used_mib"], card["free_mib"]
    if isinstance(total, str):
        used = free = total
    else:
        used += sum(t["used_mib"] for t in _tenants(card) if isinstance(t["used_mib"], int))
    branch = int(state["driver"].partition(".")[0])
    reasons = "clocks_event_reasons" if branch >= 535 else "clocks_throttle_reasons"
    return {
        "index": number,
        "uuid": card["uuid"],
        "name": card["name"],
        "driver_version": state["driver"],
        "memory.total": total,
        "memory.used": used,
        "memory.free": total - used if free is None else free,
        "mig.mode.current": card["mig"],
        "utilization.gpu": card["utilization"],
        "clocks.current.sm": card["sm_clock_mhz"],
        "clocks.max.sm": card["max_sm_clock_mhz"],
        f"{reasons}.active": f"0x{card['reasons']:016X}",
        "compute_mode": card["compute_mode"],
        **({"compute_cap": card["compute_cap"]} if branch >= 510 else {}),
    }


def _tenant_fields(card, tenant):
    return {
        "gpu_uuid": card["uuid"],
        "pid": tenant["pid"],
        "process_name": tenant["name"],
        "used_gpu_memory": tenant["used_mib"],
    }


def _listing(number, card):
    yield f"GPU {number}: {card['name']} (UUID: {card['uuid']})"
    for index, mib in enumerate(card["instances"]):
        yield f"  MIG 1g.{round(mib / 1024)}gb     Device  {index}: (UUID: MIG-{index})"


def _xml(card):
    """Of all that `-q -x` gives, what concerns MIG. An instance's id is not its index."""

    def tag(name, *content, **children):
        inner = [*content, *(tag(key, value) for key, value in children.items())]
        return f"<{name}>{''.join(map(str, inner))}</{name}>"

    def device(index, total):
        used = 12 + sum(t["used_mib"] for t in _tenants(card) if t["instance"] == index)
        memory = {"total": f"{total} MiB", "used": f"{used} MiB", "free": f"{total - used} MiB"}
        usage = tag("fb_memory_usage", **memory)
        return tag("mig_device", usage, index=index, gpu_instance_id=index + 3)

    def process(tenant):
        place = "N/A" if tenant["instance"] is None else tenant["instance"] + 3
        return tag("process_info", gpu_instance_id=place, pid=tenant["pid"])

    devices = tag("mig_devices", *(device(*each) for each in enumerate(card["instances"])))
    processes = tag("processes", *map(process, _tenants(card)))
    return tag("nvidia_smi_log", tag("gpu", devices, processes))


def _table(rows, fields):
    try:
        return 0, "\n".join(", ".join(str(row[name]) for name in fields.split(",")) for row in rows)
    except KeyError as error:
        return 2, f'Field "{error.args[0]}" is not a valid field to query.'


def _answer(state, arguments):
    if fault := state["fault"]:
        time.sleep(fault["after_s"])
        return fault["status"], fault["output"]
    options = dict(argument.partition("=")[::2] for argument in arguments)
    cards = {
        number: card
        for number, card in enumerate(state["cards"])
        if options.get("--id") in (None, str(number), card["uuid"])
    }
    if not cards:
        return 6, "No devices were found"
    if fields := options.get("--query-gpu"):
        return _table([_card_fields(state, *item) for item in cards.items()], fields)
    if fields := options.get("--query-compute-apps"):
        return _table([_tenant_fields(c, t) for c in cards.values() for t in _tenants(c)], fields)
    if "-L" in options:
        return 0, "\n".join(line for item in cards.items() for line in _listing(*item))
    if "-x" in options:
        return 0, _xml(*cards.values())
    driver, cuda = state["driver"], state["cuda"]
    if not options:
        return 0, f"| NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: {cuda}    |"
    if "--version" in options and int(driver.partition(".")[0]) >= 550:
        return 0, f"DRIVER version      : {driver}\nCUDA Version        : {cuda}"
    return 2, "Invalid combination of input arguments. Please run 'nvidia-smi -h' for help."


def main(file, *arguments):
    with open(f"{file}.calls", "a") as log:
        log.write(json.dumps(arguments) + "\n")
    with open(file) as state:
        status, output = _answer(json.load(state), arguments)
    if output:
        print(output)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
