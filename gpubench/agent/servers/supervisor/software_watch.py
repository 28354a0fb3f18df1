"""Notes which packages a launch runs, as its processes appear."""

import os
from collections.abc import Sequence
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.servers.health import readiness
from gpubench.agent.servers.launch import script
from gpubench.agent.servers.software import Inventory
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.processes import ProcessId
from gpubench.contract.server_state import LaunchStatus, ServerPlan, Software


class SoftwareWatch:
    def __init__(self, folder: ServerFolder, plan: ServerPlan) -> None:
        self._folder, self._plan = folder, plan
        self._inventory, self._final = Inventory(), False

    def look(self, members: Sequence[ProcessId], status: LaunchStatus) -> Optional[Software]:
        """None while its Python may be yet to come. What runs when it first answers is final."""
        if self._final:
            return self._inventory.software
        if status.url:  # a script may have run another Python first
            self._inventory, self._final = Inventory(), True
        self._inventory.look_at(members)
        if status.url:
            recipe = self._plan.recipe
            key = readiness.api_key(recipe, secrets.read(self._folder.secrets))
            self._inventory.ask_engine(Endpoints(status.url, recipe.traits, key))
        found = self._inventory.software
        return found if found.folders or status.ready else None

    def in_hindsight(self) -> Optional[Software]:
        """For a server that ended before it was seen, if its recipe names its Python."""
        site = self._plan.site
        if script.program(self._plan)[0] != site.interpreter:
            return None
        own = {name: value.text for name, value in self._plan.recipe.env.items()}
        inventory = Inventory()
        inventory.ask_python([site.interpreter], {**os.environ, **site.env, **own})
        return inventory.software
