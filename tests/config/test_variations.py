import pytest

from gpubench.config import variations
from gpubench.contract.errors import BadInput

RECIPE = """
command: [serve]
args: {tp: 8}
variants:
  plain: {}
  small: {args: {tp: 2}}
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "r.yaml").write_text(RECIPE)
    return lambda *varied, named=(), sets=(): variations.load(
        tmp_path / "r.yaml", named, varied, sets
    )


def arguments(found):
    return [[value.text for value in each.recipe.args] for each in found]


def test_several_keys_give_every_combination_with_the_first_values_first(load):
    found = load("args.tp=4,8", "env.X=0,1")
    assert [each.name for each in found] == [f"tp={tp} env.X={x}" for tp in "48" for x in "01"]
    assert [each.recipe.env["X"].text for each in found] == list("0101")


def test_a_flag_can_be_varied_on_and_off_over_what_set_gives(load):
    found = load("args.eager=false,true", sets=("args.tp=1",))
    assert arguments(found) == [["--tp", "1"], ["--tp", "1", "--eager"]]


def test_the_recipes_own_variants_are_the_default_and_combine_when_named(load):
    assert arguments(load()) == [["--tp", "8"], ["--tp", "2"]]
    assert [each.name for each in load("env.X=0,1", named=["small"])] == [
        "small env.X=0",
        "small env.X=1",
    ]


def test_commas_in_json_or_after_a_backslash_stay_in_their_value(load):
    found = load(r'env.X={"a": [1,2], "b": "},"},0\,1,2')
    assert [each.recipe.env["X"].text for each in found] == ['{"a": [1,2], "b": "},"}', "0,1", "2"]


def test_one_value_twice_gives_two_variants(load):
    assert [each.name for each in load("args.tp=4,4")] == ["tp=4", "tp=4 #2"]


@pytest.mark.parametrize(
    ("varied", "cause"),
    [
        (["args.tp"], "KEY=A,B"),
        (["args.tp=4"], "from 2 to"),
        (["args.tp=4,8", "args.tp=1"], "varied twice"),
        (["name=a,b"], "one `name`"),
        (["agrs.tp=4,8"], "agrs"),
    ],
)
def test_a_wrong_variation_is_refused(load, varied, cause):
    with pytest.raises(BadInput, match=cause):
        load(*varied)


def test_a_flag_that_is_given_twice_stays_so_while_another_is_varied(tmp_path):
    path = tmp_path / "app.yaml"
    twice = ["--override-kv", "a=int:1", "--override-kv", "b=int:2"]
    path.write_text(f"command: [x]\nargs: {twice}\nvariants: {{big: {{args: {{bs: [1, 2]}}}}}}")
    found = variations.load(path, ["big"], ["args.c=4,8"], ["args.t=1"])
    assert arguments(found) == [[*twice, "--bs", "1", "2", "-t", "1", "-c", n] for n in "48"]


def test_an_error_names_the_option_that_was_given(tmp_path):
    path = tmp_path / "app.yaml"
    path.write_text("command: [x]\nvariants: {a: {}, b: {}}")
    with pytest.raises(BadInput) as misspelt:
        variations.load(path, [], ["prot=1,2"], [])
    assert misspelt.value.problem.where == "--vary prot"
    with pytest.raises(BadInput) as unreadable:
        variations.load(path, [], ["gpus=[0],[1]"], ["gpus=[0"])
    assert unreadable.value.problem.where.startswith("--set gpus")
    with pytest.raises(BadInput, match="--vary needs KEY=VALUE"):
        variations.load(path, [], ["args.=1,2"], [])
    with pytest.raises(BadInput, match="no variant a,b") as joined:
        variations.load(path, ["a,b"], [], [])
    assert joined.value.problem.fix == "give each its own --variant"
