"""The commands behind a run of ctest, for the tools that must start a test themselves."""

import json
from pathlib import Path

from gpubench.agent.kernels.programs import Invocation
from gpubench.agent.process.commands import output_of


def single_tests(run: Invocation) -> list[Invocation]:
    """Each is named TARGET/TEST, and has its own folder and variables. No fixture is added."""
    listing = output_of([*run.command, "-FA", ".*", "--show-only=json-v1"], run.env)
    tests = []
    for test in json.loads(listing)["tests"] if listing else ():
        properties = {each["name"]: each["value"] for each in test.get("properties", ())}
        variables = dict(text.partition("=")[::2] for text in properties.get("ENVIRONMENT", ()))
        single = run._replace(
            name=f"{run.target.name}/{test['name']}",
            program=run.program._replace(framework=""),
            command=tuple(test.get("command", ())),
            cwd=Path(properties.get("WORKING_DIRECTORY", run.cwd)),
            env={**run.env, **variables},
        )
        tests += [single] if single.command else []
    return tests
