"""What the states of its members say of a group."""

import time
from collections.abc import Sequence
from typing import Optional

from gpubench.contract.errors import Failed
from gpubench.contract.server_state import End, ServerOutcome
from gpubench.contract.servers import Server

_RUNNING = ("queued", "starting", "ready", "unhealthy")


def first_loss(members: Sequence[Server]) -> Optional[End]:
    """How the group ends, if one of these has. The first to go is what the others died of."""
    gone = [member for member in members if member.state not in _RUNNING]
    if not gone:
        return None
    first = min(gone, key=lambda member: (member.state == "stopped", member.ended or 0))
    how = "was stopped" if first.state == "stopped" else "exited by itself, with status 0"
    fix = f"read its log: gpubench logs {first.name} --launch {first.launch}"
    problem = first.problem or Failed(f"{first.name} {first.detail or how}", fix=fix).problem
    if first.name not in problem.what:
        problem = problem._replace(what=f"{first.name}: {problem.what}")
    outcome: ServerOutcome = "failed" if first.state == "failed" else "crashed"
    return End(time.time(), outcome, first.returncode, first.cause, problem)


def summary(group: Server, members: Sequence[Server], supervised: bool) -> Server:
    """The group's own record, with what only its members' records have."""
    if not members:
        return group
    patches = tuple(dict.fromkeys(patch for member in members for patch in member.patches))
    group = group._replace(patches=patches, versions=_versions(members))
    if group.state == "stopped" and any(m.state in (*_RUNNING, "stopping") for m in members):
        return group._replace(state="stopping")
    if group.state not in _RUNNING:
        return group
    if loss := first_loss(members):
        detail = f"{loss.problem and loss.problem.what}"
        return group._replace(state="unhealthy", detail=detail, problem=loss.problem)
    for member in members:
        if member.state == "unhealthy":
            return group._replace(state="unhealthy", detail=f"{member.name} is unhealthy")
    if group.state == "starting" and not supervised:  # so nobody records how they get on
        starting = ", ".join(member.name for member in members if member.state != "ready")
        if starting:
            return group._replace(detail=f"its supervisor is gone; waiting for {starting}")
        if url := next((member.url for member in members if member.name == group.front), ""):
            group = group._replace(url=url)
        return group._replace(state="ready", detail="its supervisor is gone")
    return group


def _versions(members: Sequence[Server]) -> dict[str, str]:
    """A package on which members differ is listed for each of them."""
    found = {}
    for member in members:
        for package, version in member.versions.items():
            agreed = all(other.versions.get(package, version) == version for other in members)
            found[package if agreed else f"{package} in {member.name}"] = version
    return found
