import subprocess
import textwrap
from pathlib import Path

import pytest

from gpubench.agent.network.endpoints import Endpoints
from gpubench.config import recipes
from gpubench.contract.engines import ENGINES
from gpubench.contract.errors import BadInput
from gpubench.contract.recipe import Ready, Value
from tests.rig.model import write_model
from tests.rig.paced_server import free_port
from tests.rig.tools import CHECKOUT

SHIPPED = sorted((CHECKOUT / "recipes").glob("*.yaml"))


@pytest.fixture
def read(tmp_path):
    def read(text, *settings, variant=""):
        (tmp_path / "app.yaml").write_text(textwrap.dedent(text))
        return recipes.load(tmp_path / "app.yaml", settings, variant)

    return read


def words(recipe):
    return [value.text for value in recipe.args]


def test_args_become_flags_with_their_text_as_written(read):
    recipe = read(
        """
        command: [serve]
        args: {bare: true, no: false, none: null, quoted: "true", fa: off, v: 12.10, n: 010,
               -ngl: 9, m: x, sizes: [1, 2], empty: [], blank: ""}
        """
    )
    expected = "--bare --quoted true --fa off -v 12.10 -n 010 -ngl 9 -m x --sizes 1 2 --blank "
    assert (recipe.name, " ".join(words(recipe))) == ("app", expected)


def test_json_without_quotes_is_still_the_same_json(read):
    text = '{"a": [1, 2.50, "3", true, null], "b": {"c": "ü \\" x"}}'
    assert words(read(f"command: [serve]\nargs:\n  config: {text}")) == ["--config", text]


def test_env_keeps_its_text_and_names_its_secrets(read):
    recipe = read("command: [x]\nenv: {A: off, B: 010, C: true, D: null, E: {from_env: T}}")
    texts = {"A": Value("off"), "B": Value("010"), "C": Value("true")}
    assert recipe.env == {**texts, "E": Value("T", secret=True)}
    assert recipe.secrets == ["T"]


def test_an_engine_supplies_its_command_probe_and_port_and_binds_loopback(read):
    recipe = read("engine: vllm")
    assert recipe.command[-1] == "serve"
    assert words(recipe) == ["--port", "8000", "--host", "127.0.0.1"]
    assert (recipe.port, recipe.ready) == (8000, Ready("/health"))
    assert read("engine: vllm\nargs: [--port=9, --host, '::']").port == 9
    assert words(read("engine: vllm\nscript: s.sh")) == []


def test_a_bash_command_gets_its_args(read):
    assert read("command: serve $X\nargs: {a: 1}").shell == 'serve $X "$@"'
    assert read('command: a; b "$@" | c\nargs: {a: 1}').shell == 'a; b "$@" | c'


@pytest.mark.parametrize(
    ("setting", "field", "expected"),
    [
        ("args.tp-size=4", "args", ["--tp_size", "4", "-x"]),
        ("args.x=false", "args", ["--tp_size", "8"]),
        ("args.tp-size=null", "args", ["-x"]),
        ('args.a.b={"k":  [1]}=', "args", ["--tp_size", "8", "-x", "--a.b", '{"k":  [1]}=']),
        ("env.E=", "env", {"E": Value("")}),
        ("env.E=[a: b", "env", {"E": Value("[a: b")}),
        ("env.E={from_env: T}", "env", {"E": Value("T", secret=True)}),
        ("gpus=[2, 3]", "gpus", ("2", "3")),
        ("gpus=2,3", "gpus", ("2", "3")),
        ("gpus=[]", "gpus", ()),
        ("env.CUDA_VISIBLE_DEVICES=1,0", "gpus", ("1", "0")),
        ("ready.log=[a-z]+ up", "ready", Ready(log="[a-z]+ up", timeout_s=60)),
        ("script=s.sh", "command", ()),
        ("memory=1.5GiB", "memory", 3 << 29),
    ],
)
def test_set_overrides_any_key(read, setting, field, expected):
    recipe = read("command: [x]\nargs: {tp_size: 8, x: true}\nready: {timeout: 1m}", setting)
    assert (words(recipe) if field == "args" else getattr(recipe, field)) == expected


def test_set_comes_after_the_variant(read):
    text = "command: [x]\nargs: {aa: 1, bb: 1, cc: 1}\nvariants: {v: {args: {bb: 2, cc: 2}}}"
    assert words(read(text, "args.cc=3", variant="v"))[1::2] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("text", "settings", "said"),
    [
        ("comand: x", (), "did you mean command"),
        ("port: 1", (), "command is missing"),
        ("command: x\nscript: y", (), "both given"),
        ("engine: sglnag", (), "did you mean sglang"),
        ("command: x\nname: service", (), "the host's own"),
        ("command: x\nname: ../up", (), "cannot be '../up'"),
        ("command: a | b\nargs: {x: 1}", (), "does not say which takes `args`"),
        ("engine: vllm\nport: 1\nargs: {port: 2}", (), "is 1, but --port is 2"),
        ("command: x\nport: 70000", (), "from 1 to 65535"),
        ("command: x\nmemory: 80", (), "a size such as"),
        ("command: x\ngpus: [1, 1]", (), "twice"),
        ("command: x\ngpus: 0\nenv: {CUDA_VISIBLE_DEVICES: 1}", (), "both given"),
        ("command: x\nready: {http: /health}", (), "needs the recipe's `port`"),
        ("command: x\nport: 1\nready: {http: 'http://x/'}", (), "must be a path"),
        ("command: x\nport: 1\nready: {http: /, body: '{'}", (), "is not JSON"),
        ("command: x\nready: {log: (}", (), "not a regular expression"),
        ("command: x\nfatal: 'a|'", (), "matches every line"),
        ("command: x\nmust_log: '.*'", (), "matches every line"),
        ("command: x\nplugins: mine", (), "needs `must_log`"),
        ("command: x\nplugins: 'a:b'\nmust_log: up", (), "cannot have a colon"),
        ("command: x\nenv: {T: {from-env: T}}", (), "did you mean from_env"),
        ("command: x\nenv: {T: {from_env: $T}}", (), "without a $"),
        ("command: x\nvariants: {v: {prot: 1}}", (), "did you mean port"),
        ("command: x", ("env.T={from_env:T}",), "did you mean from_env"),
        ('command: "\\ud83d"', (), "half a surrogate pair"),
        ("command: x", ("prot=1",), "--set prot"),
        ("command: x", ("port",), "KEY=VALUE"),
        ("command: x", ("port.x=1",), "port must be text"),
        ("command: x\nargs: [-b, 1, file]", ("args.b=2",), "which of the words after -b"),
        ("command: x\nargs: [--fast, file]", ("args.fast=false",), "which of the words after"),
        ("command: x\nargs:\n  kv: a\n  kv: b", (), "as a list of words"),
    ],
)
def test_a_mistake_is_named(read, text, settings, said):
    with pytest.raises(BadInput) as caught:
        read(text, *settings)
    assert said in " ".join(caught.value.problem[1:])


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_shipped_recipe_and_variant_loads_and_binds_loopback(path):
    for variant in ("", *recipes.variants(path)):
        for part in recipes.load(path, (), variant).parts:
            assert part.argument("host") == Value("127.0.0.1") or "--bind 127.0.0.1" in part.shell


def test_the_shipped_llama_cpp_recipe_runs_on_the_real_server(project, llama_server):
    model, port = write_model(project.folder / "tiny.gguf"), free_port()
    project.stub("llama-server", f'exec {llama_server} --threads 1 "$@"')
    command = ("launch", CHECKOUT / "recipes/llama-cpp.yaml", "--set", f"port={port}")
    assert "needs /models/model.gguf" in project.run(*command, expect=3).stderr
    url = project.json(*command, "--set", f"args.model={model}")["server"]["url"]
    assert Endpoints(url, ENGINES["llama.cpp"]).in_flight().requests == 0


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("args.ctx-size=9", "m --kv a=1 --kv b=2 --ctx_size 9 --seed -1 --top=3 --fast -- -n"),
        ("args.seed=null", "m --kv a=1 --kv b=2 --ctx_size 5 --top=3 --fast -- -n"),
        ("args.top=4", "m --kv a=1 --kv b=2 --ctx_size 5 --seed -1 --top 4 --fast -- -n"),
        ("args.fast=false", "m --kv a=1 --kv b=2 --ctx_size 5 --seed -1 --top=3 -- -n"),
        ("args.n=true", "m --kv a=1 --kv b=2 --ctx_size 5 --seed -1 --top=3 --fast -n -- -n"),
        ("args.kv=c=3", "m --kv c=3 --ctx_size 5 --seed -1 --top=3 --fast -- -n"),
    ],
)
def test_set_changes_one_flag_in_a_list_of_words(read, setting, words):
    given = "m, --kv, a=1, --kv, b=2, --ctx_size, 5, --seed, -1, --top=3, --fast, --, -n"
    recipe = read(f"command: [x]\nargs: [{given}]", setting)
    assert [value.text for value in recipe.args] == words.split()


@pytest.mark.parametrize("args", ["[-ngl, 99, --top-k, 5]", "{-ngl: 99, top-k: 5}"])
def test_set_finds_a_flag_with_or_without_its_dashes(read, args):
    recipe = read(f"command: [x]\nargs: {args}", "args.ngl=1", "args.--top-k=2")
    assert [value.text for value in recipe.args] == ["-ngl", "1", "--top-k", "2"]


@pytest.mark.parametrize("style", ["|", ">", ""])
def test_a_pasted_command_may_go_on_over_several_lines(read, style):
    lines = "  printf '[%s]' 'a \\ b' \\\n  --rm \\\n      image\n"
    recipe = read(f"command: {style}\n{lines}args: {{tp: 2}}\n")
    printed = subprocess.check_output(["bash", "-c", recipe.shell, "app", *words(recipe)])
    assert printed == b"[a \\ b][--rm][image][--tp][2]"


@pytest.mark.parametrize("more", ["", "port: 8001", "args: {port: 8000}\nport: 8001"])
def test_an_engine_in_a_container_is_told_the_inner_port_and_asked_on_the_outer(read, more):
    recipe = read(f"engine: vllm\ncommand: [docker, run, -p, '127.0.0.1:8001:8000', i]\n{more}")
    assert (recipe.port, words(recipe)) == (8001, ["--port", "8000"])


@pytest.mark.parametrize("name", ["a", "a.yaml", "recipes/a", "recipes/a.yaml"])
def test_a_recipe_is_found_by_its_name_or_path_with_or_without_its_ending(
    tmp_path, monkeypatch, name
):
    (file := tmp_path / "recipes/a.yaml").parent.mkdir()
    file.touch()
    monkeypatch.chdir(tmp_path)
    assert recipes.locate(Path(name), tmp_path).samefile(file)
