"""One library's targets, verdicts and symbols."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Callable, NamedTuple, Optional

from gpubench.agent.binaries import images, verdict
from gpubench.agent.binaries.compression import Hidden, Unpacker
from gpubench.agent.binaries.demangle import demangled
from gpubench.agent.binaries.elf import Elf
from gpubench.agent.binaries.fatbin import Container, Image
from gpubench.agent.binaries.formats import ParsedFile
from gpubench.agent.binaries.span import Unreadable
from gpubench.agent.binaries.stubs import StubSearch
from gpubench.agent.binaries.verdict import Finding
from gpubench.contract.arch import version_key
from gpubench.contract.binaries import RUNS, ArchVerdict, Library, Machine, Symbol

MOST_NAMED = 200

# How much is decompressed to see whether an image is empty, to name what lacks code, and to search.
_GLANCE_BYTES, _NAMING_BYTES, _SEARCH_BYTES = 1 << 16, 56 << 20, 1 << 30
# The link step's cubin takes 1 to 2 KiB, and one with a kernel more.
_EMPTY_CUBIN_BYTES = 2560


class Examiner(NamedTuple):
    machines: tuple[Machine, ...]
    unpacker: Unpacker
    env: Mapping[str, str]
    tick: Callable[[], None]  # raises if the command has been cancelled
    cpu: str = ""  # empty: any

    def examine(
        self, path: str, name: str, size: int, binary: ParsedFile, symbol: str = ""
    ) -> Library:
        reading = _Reading(self, binary)
        found = [image for container in reading.containers for image in container.images]
        targets = (verdict.names(i for i in found if i.kind == k) for k in ("cubin", "ptx", "lto"))
        machine_code, ptx, lto = targets
        verdicts = tuple(map(reading.verdict_for, self.machines))
        library = Library(path, name, size, machine_code, ptx, lto, reading.cuda, verdicts)
        if not symbol:
            return library
        symbols = tuple(sorted(reading.symbols(symbol)))
        return library._replace(symbols=symbols, unsearched=reading.hidden)


class _Reading:
    def __init__(self, examiner: Examiner, binary: ParsedFile) -> None:
        self._examiner, self._binary = examiner, binary
        self._releases: set[str] = set()
        self._stubs = StubSearch(lambda i: examiner.unpacker.open(i, _SEARCH_BYTES), examiner.tick)
        self.hidden = ""
        counted = map(self._without_empty_images, binary.containers)
        self.containers = [c for c in counted if c != Container(())]
        self.cuda = self._release()

    def verdict_for(self, machine: Machine) -> ArchVerdict:
        findings = [self._judge(container, machine) for container in self.containers]
        found = verdict.combine(findings)
        if found.outcome == "no" and not any(verdict.choice(c, machine) for c in self.containers):
            found = Finding("no", f"none of its code suits {machine.arch}")
        if objection := self._cpu_objection():
            found = Finding("no", objection)
        whole = ArchVerdict(machine.arch, *found, unloadable=_any_unloadable(self.containers))
        if found.outcome in ("native", "jit", "partly"):
            stubs, unchecked = self._stubs.sample(self.containers, machine)
            whole = whole._replace(stubs=self._named(stubs), unchecked=unchecked)
        if found.outcome != "partly":
            return whole
        lacking: set[str] = set()
        hidden = ""
        for container, finding in zip(self.containers, findings):
            if finding.outcome == "no":
                cheapest = sorted(container.images, key=lambda i: (bool(i.compression), i.size))
                listed = (self._kernels(image, _NAMING_BYTES) for image in cheapest)
                if (kernels := next((k for k in listed if k is not None), None)) is None:
                    hidden = self.hidden
                lacking |= kernels or set()
        names = self._named(sorted(lacking)[:MOST_NAMED])
        return whole._replace(lacking=names, lacking_count=len(lacking), hidden=hidden)

    def symbols(self, pattern: str) -> Iterator[Symbol]:
        """A kernel is judged by the images that hold it, since `#if` can leave it out of some."""
        self.hidden = next((c.unknown for c in self.containers if c.unknown), "")
        kernels: dict[str, list[Container]] = defaultdict(list)
        for container in self.containers:
            listed = [(image, self._kernels(image, _SEARCH_BYTES)) for image in container.images]
            for name in {name for _, names in listed for name in names or ()}:
                holders = tuple(image for image, names in listed if names is None or name in names)
                kernels[name].append(container._replace(images=holders))
        matching = {}
        for mangled, name in demangled(kernels.keys() | self._exported(), self._examiner.env):
            self._examiner.tick()
            if any(_matches(pattern, text) for text in (name, mangled)):
                matching[mangled] = name
        copies = {mangled: kernels[mangled] for mangled in matching if mangled in kernels}
        functions = [name for mangled, name in matching.items() if mangled not in kernels]
        machines = self._examiner.machines
        stubs = {m: self._stubs.of_kernels(copies, m) for m in machines}
        doubts = {m: self._stubs.of_functions(functions, self.containers, m) for m in machines}
        for mangled, name in matching.items():
            if mangled in kernels:
                found = (
                    self._of_kernel(copies[mangled], m, stubs[m].get(mangled)) for m in machines
                )
                yield Symbol(name, mangled, "kernel", tuple(found))
            else:
                doubted = (m for m in machines if name in doubts[m])
                found = (ArchVerdict(m.arch, *doubts[m][name], stub=True) for m in doubted)
                yield Symbol(name, mangled, "exported", tuple(found))

    def _of_kernel(
        self, copies: Sequence[Container], machine: Machine, stub: Optional[Finding]
    ) -> ArchVerdict:
        if objection := self._cpu_objection():
            return ArchVerdict(machine.arch, "no", objection)
        found = verdict.combine([self._judge(c, machine) for c in copies])
        if stub and found.outcome in RUNS:
            return ArchVerdict(machine.arch, *stub, stub=True)
        return ArchVerdict(machine.arch, *found, unloadable=_any_unloadable(copies))

    def _named(self, mangled: Sequence[str]) -> tuple[str, ...]:
        return tuple(sorted(readable for _, readable in demangled(mangled, self._examiner.env)))

    def _judge(self, container: Container, machine: Machine) -> Finding:
        found = verdict.judge(container, machine)
        objection = verdict.driver_objection(self.cuda, machine)
        return Finding("no", objection) if objection and found.outcome in RUNS else found

    def _cpu_objection(self) -> str:
        own, wanted = self._binary.machine, self._examiner.cpu
        return (
            f"built for {own}, and the host is {wanted}" if own and wanted not in ("", own) else ""
        )

    def _without_empty_images(self, container: Container) -> Container:
        """Such as the one that nvcc's link step adds, for an architecture that nobody asked for."""
        self._examiner.tick()
        kept, doubt = [], container.doubt
        for image in container.images:
            try:
                if image.kind == "lto" or self._glance(image, _GLANCE_BYTES).has_code:
                    kept.append(image)
            except Unreadable as error:
                container = container.spoiled_by(error)
            except Hidden as error:
                kept.append(image)
                if image.kind == "cubin" and image.size <= _EMPTY_CUBIN_BYTES:
                    doubt = f"a small {image} image may hold no kernel, but it is {error}"
        return container._replace(images=tuple(kept), doubt=doubt)

    def _glance(self, image: Image, largest: int) -> images.Glance:
        seen = images.glance(image.kind, self._examiner.unpacker.open(image, largest))
        self._releases.add(seen.cuda)
        return seen

    def _release(self) -> str:
        found = [image for container in self.containers for image in container.images]
        self._releases |= {images.cuda_for_ptx(i.version) for i in found if i.kind == "ptx"}
        cubins = [image for image in found if image.kind == "cubin"]
        if cubins and not any(self._releases):
            with suppress(Hidden, Unreadable):
                self._glance(min(cubins, key=lambda image: image.size), _NAMING_BYTES)
        return max(self._releases, key=version_key, default="")

    def _kernels(self, image: Image, largest: int) -> Optional[set[str]]:
        self._examiner.tick()
        try:
            if image.kind == "lto":
                raise Hidden("link-time code names no kernels")
            return images.kernels(image.kind, self._examiner.unpacker.open(image, largest))
        except (Hidden, Unreadable) as error:
            self.hidden = str(error)
            return None

    def _exported(self) -> set[str]:
        names: set[str] = set()
        for span in self._binary.objects:
            try:
                names.update(Elf(span).exported())
            except Unreadable as error:
                self.hidden = str(error)
        return {name for name in names if "__device_stub__" not in name}  # nvcc's own glue


def _any_unloadable(containers: Sequence[Container]) -> bool:
    return any(container.unloadable for container in containers)


def _matches(pattern: str, name: str) -> bool:
    return pattern in name or fnmatchcase(name, f"*{pattern}*")
