"""A host's cache of the agent, with its bytecode: compiling that is most of a short test's time."""

import shutil
import subprocess
import sys

from gpubench.contract.package import PYTHON_FLAGS
from tests.rig.project import Project

# Through the agent's own loader, which trusts only the bytecode that it has written.
COMPILE = """
import importlib.machinery, pathlib, sys
for path in pathlib.Path(sys.path[0], "gpubench").rglob("*.py"):
    importlib.machinery.SourceFileLoader("", str(path)).get_code("")
"""


class WarmAgent:
    def __init__(self, folder):
        with Project(folder) as project:
            project.run("sync")
        (self._package,) = project.home.glob(".cache/gpubench/agents/*/gpubench")
        self._place = self._package.relative_to(project.home)
        main = self._package / "agent/__main__.py"
        subprocess.run([sys.executable, PYTHON_FLAGS, main, "builtins:exec", COMPILE], check=True)

    def give_to(self, project):
        shutil.copytree(self._package, project.home / self._place)
