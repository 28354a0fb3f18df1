"""The laptop's runs: `.gpubench/runs/ID/`, each published whole by a rename."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpubench.contract.errors import BadInput
from gpubench.results import summary
from gpubench.results.record import FORMAT, Run
from gpubench.storage import durable, stored
from gpubench.storage.scratch import scratch_folder

_SUMMARY = "summary.json"
# Only well-formed numbers, so that a record is as sound or as damaged without them.
_LEADING_SAMPLES = re.compile(rb'"samples_us": \[(?:(?:0|[1-9][0-9]*+)\.[0-9]++, (?=[0-9]))++')


class Store:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._folder = state / "runs"

    def folder(self, run_id: str) -> Path:
        return self._folder / run_id

    def ids(self) -> list[str]:
        """Newest first."""
        with suppress(FileNotFoundError):
            return sorted((n for n in os.listdir(self._folder) if n[0].isdigit()), reverse=True)
        return []

    def resolve(self, reference: str) -> str:
        """`last`, `last~N`, an id, or a beginning or end that only one id has."""
        ids = self.ids()
        if back := re.fullmatch(r"last(?:~([0-9]{1,9}))?", reference):
            matches = ids[int(back[1] or 0) :][:1]
        else:
            matches = [i for i in ids if is_reference(reference, i)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            evidence = "\n".join(matches[:5])
            raise BadInput(f"{len(matches)} runs match {reference}", evidence=evidence)
        fix = "`gpubench runs` lists them" if ids else "`gpubench test` and `bench` store one"
        fix += "; `gpubench pull` fetches those that were detached"
        raise BadInput(f"there is no run {reference}" if ids else "there are no runs yet", fix=fix)

    def load(self, run_id: str) -> Run:
        return read(self.folder(run_id) / "run.json")

    def skim(self, run_id: str) -> Run:
        """As `load`, but not for figures: it drops samples, which take most of the time to read."""
        return read(self.folder(run_id) / "run.json", skim=True)

    def has(self, run_id: str) -> bool:
        """Not if its record is missing or damaged."""
        try:
            return stored.load(self.folder(run_id) / "run.json", Run, FORMAT) is not None
        except BadInput as error:
            return not isinstance(error, stored.Damaged)  # a later gpubench stored it

    def summary(self, run_id: str) -> summary.RunSummary:
        """Made again from the record if it is missing or damaged."""
        path = self.folder(run_id) / _SUMMARY
        found = stored.load_cached(path, summary.RunSummary, summary.FORMAT)
        if found is None:
            found = summary.summarize(self.load(run_id))
            with suppress(OSError):  # a store may be read-only
                stored.save(path, found, summary.FORMAT)
        return found

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A folder to fill, and then to `publish`."""
        stored.make_state_folder(self._state)
        with scratch_folder(self._state) as folder:
            yield folder

    def publish(self, run: Run, draft: Path) -> None:
        """On the disk when this returns. A damaged earlier copy is moved aside."""
        stored.save(draft / "run.json", run, FORMAT)
        stored.save(draft / _SUMMARY, summary.summarize(run), summary.FORMAT)
        folder = self.folder(run.id)
        if folder.exists() and not self.has(run.id):
            durable.publish(folder, self._state / "damaged" / f"{run.id}-{stored.unique_name()}")
        try:
            durable.publish(draft, folder)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # a `pull` stored it first
                raise
            durable.flush(self._folder)


def is_reference(text: str, run_id: str) -> bool:
    """A run may be named by the start or the end of its id."""
    return run_id.startswith(text) or run_id.endswith(text)


def read(path: Path, skim: bool = False) -> Run:
    try:
        text = path.read_bytes()
        if skim:
            text = _LEADING_SAMPLES.sub(b'"samples_us": [', text)
        return stored.parse(text, path, Run, FORMAT)
    except FileNotFoundError:
        raise BadInput("the run has no record", where=str(path)) from None
    except stored.Damaged as error:
        fix = "`gpubench pull` fetches the run again, if it is among the host's latest"
        raise error.problem._replace(fix=fix).error() from None
