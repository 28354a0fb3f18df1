"""One launch of one of `ab`'s variants: started, measured and stopped."""

from contextlib import suppress
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import measured
from gpubench.agent.load.ab.attempts import attempt
from gpubench.agent.load.ab.neighbours import Neighbours
from gpubench.agent.load.driver import Driver
from gpubench.agent.servers import stopping
from gpubench.agent.servers.launch import capacity, launching
from gpubench.agent.servers.status import state, waiting
from gpubench.agent.servers.store.places import snapshot_of
from gpubench.agent.tree import workspaces
from gpubench.contract.errors import Error, Failed, Problem
from gpubench.contract.load import TrialBegan, TrialEnded, TrialServing
from gpubench.contract.load_plans import AbPlan, LocatedServer
from gpubench.contract.patches import Patch, Patched
from gpubench.contract.server_state import Permissions
from gpubench.contract.servers import LaunchRequest, ServerRef, StopCommand
from gpubench.storage import removal

_LOG_TAIL = 4 << 20


class Trial:
    def __init__(self, job: Job, plan: AbPlan, number: int, variant: int) -> None:
        self._job, self._plan, self._variant = job, plan, plan.variants[variant]
        self._began = TrialBegan(self._variant.name, number)
        self._folder = job.folder.out / f"variant-{variant + 1}" / f"round-{number + 1}"
        self._secrets = secrets.read(job.folder.secrets)

    def run(self, follows_another: bool, neighbours: Neighbours) -> None:
        """Whatever befalls this variant is its own result, and the others go on."""
        job, ref = self._job, None
        job.heed_stop()
        removal.discard(self._folder)  # an earlier job's unfinished try
        job.emit(self._began)
        neighbours.look(self._variant.launch)  # within the trial, or a resumed run would drop it
        job.heed_stop()
        try:
            consent = Permissions(force=self._plan.consent.force, series=job.spec.id)
            if follows_another:  # whose memory the driver may be slow to free
                capacity.wait_for(job, self._variant.launch, consent)
            ref = launching.start(job, LaunchRequest(self._variant.launch, self._secrets, consent))
            problem = self._measure(ref)
        except Error as error:
            problem = error.problem
        job.heed_stop()
        job.emit(TrialEnded(problem, self._keep_log(ref) if ref else ""))
        if ref:
            stopping.stop(job, StopCommand(ref))

    def _measure(self, ref: ServerRef) -> Optional[Problem]:
        job = self._job
        server = waiting.until_ready(job, ref)
        if server.state != "ready":
            return measured.ending_of(ref) or Failed(f"it is {server.state}").problem
        script = measured.script_of(ref)
        job.emit(TrialServing(server.url, server.engine, server.startup_s, script, server.versions))
        if server.patches:
            job.emit(Patched(tuple(map(self._as_its_own, server.patches))))
        measure = self._attempt if self._plan.command else self._load
        try:
            well = measure(ref, server.url)
        except Error as error:
            job.heed_stop()
            return (measured.cause_of_death(job, ref) or error).problem
        measured.warn_if_unpatched(job, ref)
        crash = None if well else measured.cause_of_death(job, ref)
        return crash.problem if crash else measured.ending_of(ref)

    def _as_its_own(self, patch: Patch) -> Patch:
        held_for = f"{patch.held_for} with {self._variant.name}"
        return patch._replace(held_for=held_for) if patch.source else patch

    def _load(self, ref: ServerRef, url: str) -> bool:
        job, plan = self._job, self._plan
        client = measured.client_for(job, url, ref)
        server = LocatedServer(url, self._variant.launch.recipe.traits.name, ref)
        workload = plan.workload
        if workload.sessions:  # the same ones again would narrow a rate's interval, and add nothing
            workload = workload._replace(seed=workload.seed + self._began.round)
        observers = measured.observers_of(job, client, server, workload, self._folder)
        driver = Driver(client, workload, plan.prompts, job.emit, observers)
        driver.measure()
        if plan.questions:
            job.emit(driver.answer(plan.questions))
        return not driver.failures

    def _attempt(self, ref: ServerRef, url: str) -> bool:
        job, workload, well = self._job, self._plan.workload, True
        env = {**job.env, "GPUBENCH_URL": url, "GPUBENCH_VARIANT": self._variant.name}
        if key := measured.key_for(job, ref):
            env["OPENAI_API_KEY"] = key
        mask, snapshot = secrets.Mask(self._secrets), snapshot_of(self._variant.launch)
        for repeat in range(workload.repeats):
            folder = self._folder / f"run-{repeat + 1}"
            with workspaces.borrowed(snapshot, job, job.folder.lock) as workspace:
                cwd = workspace.root
                found = attempt(job, self._plan.command, cwd, env, folder, workload.timeout_s, mask)
            job.emit(found)
            well = well and not found.failure
            if measured.ending_of(ref):
                break
        return well

    def _keep_log(self, ref: ServerRef) -> str:
        """Its end, without secrets. The host keeps only a server's latest few launches."""
        kept = self._folder / "server.log"
        with suppress(OSError):
            data = state.folder_of(ref).log.last(_LOG_TAIL)
            self._folder.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(secrets.Mask(self._secrets).data(data))
            return str(kept.relative_to(self._job.folder.path))
        return ""
