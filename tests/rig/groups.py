"""A group `pd` of small servers in a project: two workers, and a front that comes after them."""

from pathlib import Path

import yaml

from tests.rig import paced_server
from tests.rig.executables import BARE_PYTHON
from tests.rig.paced_server import free_port
from tests.rig.unruly import Unruly

MEMBERS = ("prefill", "decode", "router")


class Group:
    """The keywords are more keys for the members of those names."""

    def __init__(self, project, **changes):
        self.project = project
        self.ports = {name: free_port() for name in MEMBERS}
        Unruly(project, "worker")
        project.write("paced_server.py", Path(paced_server.__file__).read_bytes())
        front = [BARE_PYTHON, "-IS", "paced_server.py", "--port", self.ports["router"]]
        servers = {
            "prefill": {"recipe": "worker"},
            "decode": {"recipe": "worker"},
            "router": {"command": front, "ready": {"http": "/health"}, "after": list(MEMBERS[:2])},
        }
        for name, keys in servers.items():
            keys |= {"port": self.ports[name], **changes.get(name, {})}
        project.write("recipes/pd.yaml", yaml.safe_dump({"servers": servers}, sort_keys=False))

    def launch(self, *flags, **options):
        __tracebackhide__ = True
        return self.project.json("launch", "pd", *flags, **options)

    def listed(self):
        return {server["name"]: server for server in self.project.json("ps")["servers"]}

    def states(self):
        return [server["state"] for server in self.listed().values()]
