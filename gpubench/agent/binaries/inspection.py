"""The handler of `gpubench inspect`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpubench.agent.binaries import formats
from gpubench.agent.binaries.compression import Unpacker
from gpubench.agent.binaries.library import Examiner
from gpubench.agent.binaries.span import Span, Unloadable
from gpubench.agent.context import Context
from gpubench.agent.gpus import smi
from gpubench.agent.hostfiles.locate import Locator, Match, below
from gpubench.agent.hostfiles.sending import open_regular
from gpubench.agent.tree.outputs import Outputs
from gpubench.contract import arch
from gpubench.contract.binaries import InspectionReply, InspectionRequest, Library, Machine
from gpubench.contract.build import LIBRARY
from gpubench.contract.errors import Failed, HostError
from gpubench.contract.events import Note, Progress
from gpubench.contract.gpus import Survey
from gpubench.contract.outputs import named
from gpubench.contract.site import Site
from gpubench.storage.locks import Waiter


def inspect(context: Context, question: InspectionRequest) -> InspectionReply:
    locator = Locator(question.site)
    matches = [
        match for target in question.targets for match in _find(locator, question.site, target)
    ]
    machines = _machines(context, question, locator.env)
    cpu = "" if question.archs else os.uname().machine
    inspector = Inspector(context, question.site, locator.env, machines, cpu)
    return InspectionReply(machines, tuple(inspector.libraries(matches, question.symbol)))


def _find(locator: Locator, site: Site, target: str) -> list[Match]:
    """A path or a package comes before an output of the same name."""
    try:
        return locator.find(target)
    except Failed:
        outputs = named(Outputs(site.state).listed().outputs, target)
        folder = os.path.join(site.mirror, "kernels", target.partition("/")[0] or "-")
        if not outputs and (target == LIBRARY or os.path.isdir(folder)):
            fix = "run `gpubench build`: an output is removed once its sources have changed"
            raise Failed(f"{target} is not built", where=site.name, fix=fix) from None
        if not outputs:
            raise
    return [Match(output.path, output.path.removesuffix(output.name)) for output in outputs]


def machines_of(survey: Survey) -> tuple[Machine, ...]:
    return tuple(dict.fromkeys(Machine(gpu.arch, survey.cuda) for gpu in survey.gpus if gpu.arch))


def _machines(
    context: Context, question: InspectionRequest, env: Mapping[str, str]
) -> tuple[Machine, ...]:
    archs = question.archs
    if not archs:
        if found := machines_of(smi.survey(env)):
            return tuple(machine._replace(cuda=question.cuda or machine.cuda) for machine in found)
        if question.gpu_required and not question.configured:
            fix = "name the card to judge for, as in --arch sm_120"
            raise HostError("no GPU was found", where=question.site.name, fix=fix)
        archs = question.configured or (arch.DEFAULT,)
        context.emit(Note(f"no GPU was found, so the verdicts are for {', '.join(archs)}"))
    # A suffix describes code, and a card has none.
    return tuple(dict.fromkeys(Machine(name.rstrip("af"), question.cuda) for name in archs))


class Inspector:
    def __init__(
        self,
        waiter: Waiter,
        site: Site,
        env: Mapping[str, str],
        machines: Sequence[Machine],
        cpu: str = "",
    ) -> None:
        self._waiter = waiter
        unpacker = Unpacker(site, env)
        self._examiner = Examiner(tuple(machines), unpacker, env, lambda: waiter.sleep(0), cpu)

    def libraries(self, matches: Iterable[Match], symbol: str = "") -> Iterator[Library]:
        """A file with several names comes once; one that cannot be read comes as `unknown`."""
        seen: set[str] = set()
        for match in matches:
            closed: dict[str, OSError] = {}
            for path in sorted(below(match.path, closed.__setitem__, [".git"]), key=os.path.islink):
                self._waiter.sleep(0)
                if (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    yield from self._file(match, path, symbol)
            for path, error in closed.items():
                yield self._unopened(match, path, error, symbol)

    def _file(self, match: Match, path: str, symbol: str) -> Iterator[Library]:
        name, asked_for = match.name(path), path == match.path and not match.wild
        try:
            with open_regular(path) as file:
                span = Span.of_file(file.fileno())
                start = file.read(8)
                if path.endswith(".whl") or (asked_for and start.startswith(b"PK\3\4")):
                    for member, size, binary in formats.in_wheel(path, self._unpacking):
                        inside = member if asked_for else f"{name}/{member}".rstrip("/")
                        yield self._examiner.examine(path, inside or name, size, binary, symbol)
                elif asked_for or formats.is_candidate(path, start):
                    self._waiter.emit(Progress(f"reading {name}"))
                    yield self._examiner.examine(path, name, span.size, formats.read(span), symbol)
        except OSError as error:
            if asked_for or (formats.is_candidate(path, b"") and not os.path.isdir(path)):
                yield self._unopened(match, path, error, symbol)

    def _unopened(self, match: Match, path: str, error: OSError, symbol: str) -> Library:
        binary = formats.unreadable(Unloadable(f"cannot be read: {error.strerror}"))
        return self._examiner.examine(path, match.name(path), 0, binary, symbol)

    def _unpacking(self, name: str, done: int, size: int) -> None:
        self._waiter.sleep(0)
        self._waiter.emit(Progress(f"unpacking {name}", done, size))
