"""A list of runs skims their records, and must find in them all that a whole reading does."""

import pytest

from gpubench.contract.errors import BadInput
from gpubench.results.store import Store
from tests.rig.records import bench, revision, store, variant

SAMPLES = "[1.5, 0.25, 30.0]"


def stored(root, samples=(1.5, 0.25, 30.0)):
    fast = variant("fast", 1)._replace(samples_us=samples)
    run = bench(revision({"n=1": [fast]}, processes=1))
    run = run._replace(command=("gpubench", "bench", f'"samples_us": {SAMPLES}'))
    return run, store(root, run) / "run.json", Store(root / ".gpubench")


def test_skimming_drops_samples_and_nothing_else(tmp_path):
    run, _, runs = stored(tmp_path)
    thinned, _, _ = stored(tmp_path, samples=(30.0,))
    assert runs.skim(run.id) == run._replace(hosts=thinned.hosts)


@pytest.mark.parametrize(
    "samples",
    ["[1.5, 0.2.5, 3.0]", "[1.5, \0\0\0, 3.0]", '[1.5, "2", 3.0]', "[01.5, 2.0]", "[1.5, ]"],
)
def test_damage_among_the_samples_is_found_by_skimming_too(tmp_path, samples):
    run, path, runs = stored(tmp_path)
    path.write_text(samples.join(path.read_text().rsplit(SAMPLES, 1)))
    for read in (runs.load, runs.skim):
        with pytest.raises(BadInput, match="damaged"):
            read(run.id)
