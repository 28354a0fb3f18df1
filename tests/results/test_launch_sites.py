"""From a kernel to its line, on the trace that traces/record.py wrote on an H100."""

import ast
import gzip
import json
import textwrap
from pathlib import Path

import pytest

from gpubench.agent.load.traces import traced_sources
from gpubench.results import kernel_shares, traces
from gpubench.results.source_lines import FunctionSource

RECORDED = Path(__file__).parent / "traces"
TRACE = RECORDED / "decode-TP-0.trace.json.gz"
SCRIPT = (RECORDED / "record.py").read_text().splitlines()


def summary(tmp_path, text=None, folders=(RECORDED,)):
    path = tmp_path / "t.json"
    path.write_text(text or gzip.decompress(TRACE.read_bytes()).decode())
    traced_sources.copy([path], list(map(str, folders)), lambda path: path, tmp_path / "sources")
    return traces.summarize(path, "t", tmp_path / "sources")


def with_steps(*names):
    """The trace, with its two eager steps named as an engine would."""
    trace = json.loads(gzip.decompress(TRACE.read_bytes()))
    steps = (each for each in trace["traceEvents"] if each.get("cat") == "user_annotation")
    for step, name in zip(steps, names, strict=True):
        step["name"] = name
    return json.dumps(trace)


def test_the_cast_is_traced_to_its_line_wherever_no_graph_hides_it(tmp_path):
    replayed, eager = kernel_shares.overall([summary(tmp_path)])[0].origins
    assert (replayed.in_graph, replayed.calls, replayed.source) == (True, 8, "")
    assert (eager.operator, eager.calls) == ("aten::to > aten::copy_", 4)
    assert eager.code == "keys = cache.to(torch.bfloat16)" == SCRIPT[eager.lines[0] - 1].strip()
    assert eager.source == f"{RECORDED}/record.py:{eager.lines[0]}"


def test_every_eager_launch_of_the_step_has_one_line_and_the_two_products_their_own(tmp_path):
    found = summary(tmp_path)
    sites = [site for site in found.sites if site.function == "step"]
    assert {len(site.lines) for site in sites} == {1}
    products = {site.code[:5] for site in sites if site.operator == "aten::matmul > aten::mm"}
    assert products == {"query", "x = x"}
    assert sum(site.calls for site in found.sites) == sum(each.calls for each in found.kernels)


@pytest.mark.parametrize(
    "names",
    [
        ("step[EXTEND bs=4 toks=512]", "step[DECODE bs=4]"),
        ("step[EXTEND bs=1 toks=8]", "step[TARGET_VERIFY bs=1]"),
        ("execute_context_4(512)_generation_0(0)", "execute_context_0(0)_generation_4(4)"),
    ],
)
def test_a_kernel_belongs_to_the_step_that_launched_it_however_late_it_ran(tmp_path, names):
    phases = kernel_shares.by_phase([summary(tmp_path, with_steps(*names))])
    assert [(phase.name, phase.kernels[0].calls) for phase in phases] == [
        ("prefill", 2),
        ("decode", 2),
        ("other", 8),
    ]
    assert [round(phase.in_graphs, 2) for phase in phases] == [0, 0, 1]


def test_an_installed_file_is_named_by_its_package_and_read_where_the_server_has_it(tmp_path):
    file = tmp_path / "patched/venv/site-packages/engine/layers/attention.py"
    file.parent.mkdir(parents=True)
    file.write_text("\n".join(SCRIPT))
    for name in (str(file), "engine/layers/attention.py"):
        text = with_steps("a", "b").replace("record.py(", f"{name}(")
        origin = kernel_shares.overall([summary(tmp_path, text, file.parents[2:3])])[0].origins[1]
        assert origin.source == f"engine:layers/attention.py:{origin.lines[0]}"


def test_a_file_that_has_changed_or_is_gone_gives_the_function_and_no_line(tmp_path):
    (tmp_path / "record.py").write_text("\n" * 40 + "\n".join(SCRIPT))
    for folders in ([tmp_path], []):
        origin = kernel_shares.overall([summary(tmp_path, folders=folders)])[0].origins[1]
        assert (origin.function, origin.lines, origin.code) == ("step", (), "")
        assert origin.source.endswith("record.py:27")


@pytest.mark.parametrize(
    ("body", "calls", "lines"),
    [
        ("a.to(x)\nb.to(x)", "to to", [(1,), (2,)]),
        ("for i in r:\n a.to(x)\n b.to(x)", "to to to to", [(2,), (3,), (2,), (3,)]),
        ("if c:\n a.to(x)\nb.to(x)", "to", [(3,)]),
        ("if c:\n a.to(x)\nelse:\n b.to(x)", "to", [(2, 4)]),
        ("if c:\n a.to(x)\nelse:\n g(b.to(x))", "to g", [(4,), (4,)]),
        ("if c:\n return a.to(x)\nb.to(x)\ng()", "to g", [(3,), (4,)]),
        ("y = (a\n .float()\n .to(x))", "float to", [(2,), (3,)]),
        ("n = 2 * 3\ng()\nc[i] = a * b", "g aten::mul aten::index_put_", [(2,), (3,), (3,)]),
        ("g()\nself.layer(x)\nh()\nself.other(x)", "g Linear_0 h", [(1,), (2,), (3,)]),
        (
            "a = r[i]\nb = t[a, :n]\nc = k[b]",
            "aten::select aten::select aten::slice aten::index",
            [(1,), (2,), (2,), (3,)],
        ),
        ("torch.ops.a.norm.default(x)\nfused[grid](x)", "norm fused", [(1,), (2,)]),
    ],
)
def test_calls_are_laid_along_the_source(body, calls, lines):
    module = ast.increment_lineno(ast.parse(f"def f():\n{textwrap.indent(body, ' ')}"), -1)
    assert FunctionSource.at(module, 0, "f").lines_of(calls.split()) == lines
