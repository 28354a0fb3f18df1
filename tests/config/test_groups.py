import pytest

from gpubench.config import recipes, variations
from gpubench.contract.errors import BadInput

BASE = """
name: flash
engine: sglang
args: {model-path: /m, page-size: 1}
env: {TOKEN: {from_env: HF}}
variants: {eager: {args: {disable-cuda-graph: true}}}
"""
GROUP = """
servers:
  router: {command: [route], gpus: [], port: 30000, after: [prefill, decode]}
  prefill: {recipe: flash, gpus: [0, 1], port: 30001, args: {mode: prefill}}
  decode: {recipe: flash, variant: eager, gpus: [1, 2], port: 30002, patches: [a.diff]}
variants: {big: {servers: {decode: {args: {page-size: 64}}}}}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "flash.yaml").write_text(BASE)
    (tmp_path / "pd.yaml").write_text(GROUP)
    return tmp_path / "pd.yaml"


def argument(group, name):
    return [value and value.text for value in (each.argument(name) for each in group.members)]


def test_members_start_from_their_recipes_and_come_in_order(path):
    group = recipes.load(path)
    prefill, decode, router = group.members
    assert [each.name for each in group.members] == ["pd/prefill", "pd/decode", "pd/router"]
    assert (group.front, group.port, group.gpus) == ("pd/router", 30000, ("0", "1", "2"))
    assert argument(group, "port") == ["30001", "30002", None]
    assert argument(group, "mode") == ["prefill", None, None]
    assert (prefill.patches, decode.patches, group.secrets) == ((), ("a.diff",), ["HF"])
    assert "--disable-cuda-graph" in [value.text for value in decode.args]
    assert router.after == ("pd/prefill", "pd/decode")


@pytest.mark.parametrize(
    ("setting", "variant", "sizes"),
    [
        ("decode.args.page-size=8", "", ["1", "8", None]),
        ("servers.prefill.args.page_size=8", "", ["8", "1", None]),
        ("prefill,decode.args.page-size=8", "big", ["8", "8", None]),
        ("name=other", "big", ["1", "64", None]),
    ],
)
def test_a_setting_reaches_the_members_that_it_names(path, setting, variant, sizes):
    assert argument(recipes.load(path, [setting], variant), "page-size") == sizes


def test_several_members_vary_together(path):
    found = variations.load(path, (), ["prefill,decode.args.page-size=2,4"], ())
    assert [argument(each.recipe, "page-size")[:2] for each in found] == [["2", "2"], ["4", "4"]]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("args.page-size=8", "write router.args.page-size, or for several router,prefill.args"),
        ("decod.port=1", "did you mean decode?"),
        ("decode.prot=1", "did you mean port?"),
        ("decode.name=x", "unknown key name"),
        ("decode.port=30001", "pd/prefill and pd/decode both have port 30001"),
        ("decode.after=router", "wait for each other"),
        ("decode.after=prefil", "did you mean prefill?"),
        ("decode.recipe=flsh", "did you mean flash?"),
        ("decode.recipe=pd", "a group itself"),
        ("decode.variant=eagre", "did you mean eager?"),
        ("router.after=null", "front is missing"),
        ("front=ruoter", "did you mean router?"),
    ],
)
def test_a_mistake_is_named(path, setting, cause):
    with pytest.raises(BadInput) as refusal:
        recipes.load(path, [setting])
    assert cause in f"{refusal.value} {refusal.value.problem.fix}"
