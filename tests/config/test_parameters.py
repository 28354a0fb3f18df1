import pytest

from gpubench.config import parameters, targets, tuned
from gpubench.contract.build import SavedPoint
from gpubench.contract.errors import BadInput


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("A=16, 32,16", ("16", "32")),
        ("A=Shape<64,32>,Pair<In<1,2>>,f(1,2)", ("Shape<64,32>", "Pair<In<1,2>>", "f(1,2)")),
        ("A=1<<4,1<<5,64>>1", ("1<<4", "1<<5", "64>>1")),
        ('A="x,y",unsigned int', ('"x,y"', "unsigned int")),
    ],
)
def test_values_are_cut_only_at_commas_outside_brackets_and_quotes(text, values):
    assert parameters.choices(text) == ("A", values)


@pytest.mark.parametrize("text", ["A", "A=", "A=1,,2", "1A=2", "A=$(id)", 'A="x', "A=f(1,2", "=1"])
def test_what_is_no_list_of_values_is_refused(text):
    with pytest.raises(ValueError, match=r"NAME=VALUE|its values|one line"):
        parameters.choices(text)


def described(tmp_path, tune):
    (tmp_path / "kernels").mkdir()
    (tmp_path / targets.FILE).write_text(f"targets:\n  k:\n    tune: {tune}\n")
    return targets.load(tmp_path, ["kernels/k/bench.cu"])["k"]


def test_a_targets_values_keep_their_spelling(tmp_path):
    space = described(tmp_path, "{A: [010, 1.50, true], B: 7}").tune
    assert space == {"A": ("010", "1.50", "true"), "B": ("7",)}


@pytest.mark.parametrize("tune", ["{A: []}", "{A-B: [1]}", "{A: [$HOME]}", "[A]", "{A: [[1]]}"])
def test_a_bad_space_is_named_by_its_line(tmp_path, tune):
    with pytest.raises(BadInput) as caught:
        described(tmp_path, tune)
    assert caught.value.problem.where.endswith("build.yaml:3")


def test_saving_replaces_one_cards_values_and_keeps_the_rest(tmp_path):
    odd = SavedPoint("A: card #1", "sm_90", {"A": "010", "B": "true", "C": "S<1, 2>", "D": ""}, "r")
    new = SavedPoint("B", "sm_120", {"A": "2"}, "r")
    for target, point in [("k", new._replace(defines={"A": "1"})), ("k", odd), ("j", odd)]:
        tuned.save(tmp_path, target, point)
    tuned.save(tmp_path, "k", new)
    assert tuned.load(tmp_path) == {"j": (odd,), "k": (odd, new)}
