"""Every command's options and help, as the real parser has them."""

import re
import shlex
from collections import defaultdict

import pytest
import typer

from gpubench.cli.commands import application
from gpubench.cli.help import WIDTH
from tests.rig.tools import CHECKOUT

TOP = typer.main.get_command(application(""))
COMMANDS = TOP.commands
OPTIONS = [
    (name, each)
    for name, command in COMMANDS.items()
    for each in command.params
    if each.param_type_name == "option"
]
RENAMED = [
    ("bench", "--processes 3", "--repeats 3"),
    ("tune", "k --processes 3", "k --repeats 3"),
    ("launch", "r --no-wait", "r --detach"),
    ("grep", "a b --max 3", "a b --limit 3"),
    ("pull", "a --to out", "a --output out"),
    ("gpus", "--all", "--all-hosts"),
]
FORMER = {
    (name, former)
    for name, option in OPTIONS
    for former in option.opts[1:]
    if former.startswith("--")
}


def parse(name, words):
    return COMMANDS[name].make_context(name, words).params


def help_of(name):
    top = TOP.make_context("gpubench", [], terminal_width=WIDTH)
    return COMMANDS[name].make_context(name, [], top, resilient_parsing=True).get_help()


def test_an_option_has_one_form_of_value_and_one_letter_in_every_command():
    forms, names = defaultdict(set), defaultdict(set)
    for _, option in OPTIONS:
        letters = tuple(each for each in option.opts if not each.startswith("--"))
        forms[option.opts[0]].add((option.metavar, option.is_flag))
        names[letters].add(option.opts[0])
    assert {name: found for name, found in forms.items() if len(found) > 1} == {}
    shared = {letters: found for letters, found in names.items() if letters and len(found) > 1}
    assert shared == {("-n",): {"--limit", "--tail"}}  # as in `git log` and `tail`


def test_no_command_goes_by_a_name_that_another_has_given_up():
    still = {(name, o.opts[0]) for name, o in OPTIONS if o.opts[0] in dict(FORMER).values()}
    assert still == {("ps", "--all")}  # all launches, and not all hosts


@pytest.mark.parametrize(("name", "before", "now"), RENAMED)
def test_a_former_name_does_what_the_new_one_does(name, before, now):
    assert parse(name, before.split()) == parse(name, now.split())


@pytest.mark.parametrize(("name", "former"), sorted(FORMER))
def test_a_former_name_stands_only_in_the_manuals_list_of_them(name, former):
    word = re.compile(rf"{former}(?![\w-])")
    assert not word.search(help_of(name))
    listing = CHECKOUT / "docs/reference/commands.md"
    assert f"`{name} {former}`" in listing.read_text()
    used = re.compile(rf"\b{name}\b[^`\n]* {word.pattern}") if former == "--all" else word
    files = [
        CHECKOUT / "README.md",
        *CHECKOUT.glob("docs/**/*.md"),
        *CHECKOUT.glob("gpubench/**/*.py"),
    ]
    files.remove(CHECKOUT / "docs/measurements.md")  # which has the options of benchmarks/ too
    declared = f'"{former}"'
    found = [f for f in files if used.search(f.read_text().replace(declared, ""))]
    assert found == [listing]


def test_a_command_that_takes_its_host_as_an_argument_takes_the_option_too():
    for name, command in COMMANDS.items():
        arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
        has_option = any("--host" in each.opts for each in command.params)
        assert ("[HOST]" in arguments) == (has_option and set(arguments) <= {"[HOST]"}), name


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option_and_ends_with_examples_that_parse(name):
    for each in COMMANDS[name].params:
        assert each.help, each.name
        assert each.metavar or each.is_flag, each.name
    text = help_of(name)
    assert max(map(len, text.splitlines())) <= WIDTH
    lines = text.partition("\nExamples:\n")[2].splitlines()
    examples = [words for line in lines if (words := shlex.split(line, comments=True))]
    assert examples
    for words in examples:
        assert words[:2] == ["gpubench", name]
        parse(name, words[2:])


@pytest.mark.parametrize("limit", ["all", "0"])
def test_no_limit_is_all_or_0(project, limit):
    project.write("a.txt", "needle\n" * 1001)
    found = project.run("grep", "needle", project.root / "a.txt", "--limit", limit)
    assert found.stdout.count("needle") == 1001
