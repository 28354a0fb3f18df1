"""Servers: one that was launched or stopped, and the list of them."""

from gpubench.contract.servers import Server
from gpubench.render import words
from gpubench.render.parts import Code
from gpubench.render.patches import patch_lines
from gpubench.render.tables import table
from gpubench.render.terminal import Drawing
from gpubench.workflows.runs.under_way import StoppedRun
from gpubench.workflows.servers.control import Servers, Stopped
from gpubench.workflows.servers.forward import Forwarding
from gpubench.workflows.servers.launch import Launched, LaunchPreview

_STYLES = {
    "ready": "green",
    **dict.fromkeys(("queued", "starting", "stopping", "replaced"), "yellow"),
    **dict.fromkeys(("unhealthy", "crashed", "failed", "ended", "lost", "down"), "bold red"),
}


def draw_preview(preview: LaunchPreview) -> Drawing:
    if preview.kernels:
        yield f"# would build {', '.join(preview.kernels)}"
    if preview.stops:
        yield f"# would stop {' and '.join(preview.stops)}"
    if preview.slurm is not None:
        yield f"# would ask Slurm for {' '.join(preview.slurm) or 'its defaults'}"
    yield Code(preview.script.removesuffix("\n"))


def draw_launched(launched: Launched) -> Drawing:
    if not launched.problem:
        yield _news(launched.server, launched.host)
        yield from (f"  {_member_news(member)}" for member in launched.members)
        yield from patch_lines(launched.server.patches)
    if old := launched.rolled_back:
        failure = old.problem and f"the rollback failed too: {old.problem.what}"
        yield failure or f"rolled back: {_news(old, launched.host)}"
    if launched.service:
        yield launched.service


def draw_stopped(stopped: Stopped | StoppedRun) -> Drawing:
    return _stopped_run(stopped) if isinstance(stopped, StoppedRun) else _stopped_server(stopped)


def _stopped_run(stopped: StoppedRun) -> Drawing:
    if stopped.was_running:
        yield f"{'would stop' if stopped.dry_run else 'stopped'} {stopped.title}"
    else:
        yield f"{stopped.title} is not running"
    if stopped.status:
        yield f"stored as run {stopped.run}: {stopped.status}"


def _stopped_server(stopped: Stopped) -> Drawing:
    server = stopped.server
    processes = words.count(len(stopped.pids), "process", "processes")
    if jobs := ", ".join(stopped.slurm_jobs):
        did = "would stop" if stopped.dry_run else "stopped"
        yield f"{did} {server.name} and its Slurm job {jobs}"
    elif stopped.dry_run and stopped.pids:
        yield f"would stop {server.name}: {processes} ({', '.join(map(str, stopped.pids))})"
    elif stopped.pids:
        rest = ", and none is left" if stopped.none_left else ""
        yield f"stopped {server.name}: {processes} ended{rest}"
    elif not stopped.none_left:
        yield f"found no process of {server.name}"
    else:
        yield f"{server.name} is not running: {server.detail or server.state}"
    if stopped.dry_run and stopped.starts_service:
        yield "would start the host's service again"


def draw_servers(result: Servers) -> Drawing:
    yield from _servers(result)
    if result.runs:
        yield ""
        yield table(("run under way", "is"), ((job.id, job.title) for job in result.runs))


def _servers(result: Servers) -> Drawing:
    if not result.servers:
        yield f"{result.host} has no servers"
        return
    yield table(
        ("name", ">launch", "state", ">uptime", ">port", "GPUs", "recipe", "detail"),
        (
            (
                server.name,
                str(server.launch or ""),
                (server.state, _STYLES.get(server.state, "")),
                "" if server.uptime_s is None else words.duration(server.uptime_s),
                str(server.port or ""),
                ",".join(map(str, server.gpus)),
                "" if server.group else _origin(server),
                _detail(server),
            )
            for server in result.servers
        ),
    )
    for server in result.servers:
        if server.group:  # its group has its problem and its patches
            continue
        if problem := server.problem:
            yield f"\n{problem.what}"
            yield from (f"  {line}" for line in problem.evidence.splitlines())
            yield from [f"  next: {problem.fix}"] if problem.fix else []
        elif server.ended is None:
            yield from (f"{server.name}: {line}" for line in patch_lines(server.patches))


def draw_forwarding(forwarding: Forwarding) -> Drawing:
    yield f"{forwarding.name} is at {forwarding.url} until you press Ctrl-C"


def _news(server: Server, host: str) -> str:
    if server.state == "exited":
        return f"{server.name} ran, and {server.detail or 'exited with status 0'}"
    facts = f"(launch {server.launch}" + (f", pid {server.pid})" if server.pid else ")")
    if server.slurm_job:
        host, facts = server.node or host, f"(launch {server.launch}, Slurm job {server.slurm_job})"
    if server.startup_s is None:
        return f"{server.name} is {server.state} on {host} {facts}"
    where = f"at {server.url} on {host}" if server.url else f"on {host}"
    return f"{server.name} is ready {where}, after {words.duration(server.startup_s)} {facts}"


def _member_news(member: Server) -> str:
    if member.startup_s is None:
        return f"{member.name} is {member.state}"
    where = f" at {member.url}" if member.url else ""
    pid = f" (pid {member.pid})" if member.pid else ""
    return f"{member.name}{where}, after {words.duration(member.startup_s)}{pid}"


def _origin(server: Server) -> str:
    return " ".join(filter(None, [server.recipe, server.variant, *server.overrides]))


def _detail(server: Server) -> str:
    """A problem's own words come below the table."""
    parts = [server.detail.partition(": ")[0] if server.problem else server.detail]
    if server.group:
        return parts[0]
    if server.node and not server.problem:
        parts.append(f"Slurm job {server.slurm_job} on {server.node}")
    parts += [f"at {words.moment(server.ended)}"] if server.ended else []
    parts += [f"a repeat of launch {server.restores}"] if server.restores else []
    parts += [f"a variant in run {server.run}"] if server.run else []
    parts += ["stands in for the service"] if server.replaces_service else []
    return ", ".join(filter(None, parts))
