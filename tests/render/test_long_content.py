"""Real commands on long names and many rows, in a pipe and in a terminal of 100 columns."""

import re
import subprocess

import pytest

from gpubench.render.kernel_names import abridged
from tests.rig import benches, records
from tests.rig.terminal import Keyboard

CASE = "batch=64 heads=128 kv_heads=8 head_dim=576 sequence=131072 page=64 dtype=fp8_e4m3 causal=1"
VARIANT = "flash_attention_split_kv_warp_specialized_persistent"
SETTING = "speculative-algorithm=EAGLE3 kv-cache-dtype=fp8_e4m3 attention-backend=triton tp-size="


def gemm(tile, stages):
    layouts = ", ".join(["cute::Layout<cute::tuple<cute::C<8>, cute::C<1> > >"] * 30)
    return f"cutlass::device_kernel<Gemm<{layouts}, cute::C<{tile}>, {layouts}, {stages}> >"


@pytest.fixture(params=["pipe", "terminal"])
def shown(request, project):
    del project.env["COLUMNS"]

    def show(*arguments):
        if request.param == "pipe":
            return project.run(*arguments).stdout
        with Keyboard(project, *arguments, columns=100) as keys:
            assert keys.wait() == 0
            return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\r", "", keys.screen)

    return show


def tables_of(text):
    """The lines of each table: from its rule to the next empty line."""
    found = re.findall(r"^ *─+\n(?:.+\n)+", text, re.MULTILINE)
    assert found, text
    return "".join(found).splitlines()


def test_a_bench_and_its_comparison(project, shown):
    for time_us in (1234.0, 2468.0):
        variants = [records.variant(VARIANT, time_us), records.variant("naive", 98_765.0)]
        run = records.bench(records.revision({CASE: variants, "n=1": 5.0}))
        records.store(
            project.root, run._replace(command=("gpubench", "bench", "--case", CASE[:70]))
        )
    for arguments in (["show"], ["compare", "last~1", "last"]):
        text = shown(*arguments)
        assert max(map(len, tables_of(text))) <= 100
        assert all(part in text for part in (CASE, VARIANT, " 2,4", " 98,"))
    listing = shown("runs")
    assert max(map(len, tables_of(listing))) <= 100
    assert run.id in listing
    assert f"bench --case '{CASE[:70]}'" in listing


def test_an_ab_of_many_variants(project, shown):
    trials = {f"{SETTING}{n}": records.trial(10 + n) for n in range(16)}
    records.store(project.root, records.served(trials))
    text = shown("show")
    figures = [line for line in tables_of(text) if " is slower" not in line]
    assert max(map(len, figures)) <= 100
    assert all(f"{name}\n" in text or f"{name} " in text for name in trials)
    assert len(re.findall(r"\d\.\d{3}–\d\.\d{3} +(?:slower|unsure)", text)) == 2 * 15


def test_eight_busy_gpus_take_a_line_each(project, shown):
    for number in range(8):
        project.smi.add(utilization=87)
        project.smi.tenant(number, 4_000_001, 86_000, f"sglang::scheduler_TP{number}")
    lines = tables_of(shown("gpus"))
    assert max(map(len, lines)) <= 100
    assert sum(bool(re.search(r"11\.6 GiB.*87%.*TP\d.*84\.0 GiB", line)) for line in lines) == 8


def test_a_search_of_many_parameters_keeps_each_points_figures_together(project):
    benches.harnessed(project)
    space = [f"--param=BLOCK_SIZE_{n}=128" for n in range(8)]
    text = project.run("tune", "k", *space, "--repeats", 2, env={"COLUMNS": "100"}).stdout
    assert max(map(len, tables_of(text))) <= 100
    assert re.search(r"^best .* 10\.00 +1\.000 .* same$", text, re.MULTILINE)
    assert all(f"BLOCK_SIZE_{n}=128" in "".join(tables_of(text)) for n in range(8))


def test_a_reason_of_thousands_of_characters_makes_no_such_line_in_a_pipe(project):
    reason = " ".join(f"word{n}" for n in range(500))
    benches.harnessed(
        project, benches.result(), benches.result(variant="b", status="skipped", reason=reason)
    )
    done = project.run("bench")
    assert max(map(len, done.output.splitlines())) < 1000
    assert reason in " ".join(done.stdout.split())
    assert reason in project.run("show", "--json").stdout


def test_long_names_of_kernels_keep_their_start_and_what_tells_them_apart():
    names = [gemm(tile, stages) for tile in (64, 128) for stages in (2, 3)]
    short = abridged([*names, "naive<float>"])
    assert short["naive<float>"] == "naive<float>"
    assert short[names[0]].startswith(names[0][:130])
    assert short[names[0]].endswith("…64>,… 2> >")
    assert len(short[names[0]]) < 200
    assert len(set(short.values())) == 5


def test_a_warning_is_read_once_but_stays_with_a_result_that_goes_elsewhere(project):
    benches.harnessed(project, "echo more >>bench.sh.data", benches.result())
    project.write("bench.sh.data")
    apart = project.run("bench")
    (warning,) = (line for line in apart.stderr.splitlines() if line.startswith("warning: "))
    assert warning in apart.stdout

    together = project.finish(project.start("bench", stderr=subprocess.STDOUT)).stdout
    assert together.count(warning) == 1
    assert "1 warning during this run: see above\nstored as run" in together
