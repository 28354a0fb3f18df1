"""The manual holds together: its links lead somewhere, its commands parse, and it stays short."""

import re
import shlex
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt

from gpubench.cli.commands import application

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
TOP_LEVEL_PAGES = {"architecture.md", "contributing.md", "measurements.md", "tutorial.md"}
CODE_FOLDERS = (".ci", "benchmarks", "gpubench", "kernels", "recipes", "scripts", "tests")
MENTION = re.compile(rb"\bdocs/[\w./-]+\.md\b")
COMMANDS = typer.main.get_command(application("")).commands


def name_of(path):
    return path.relative_to(ROOT).as_posix()


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub derives them from headings: one that repeats gets -1, -2 and so on."""
    anchors = set()
    tokens = tokens_of(page)
    for index, token in enumerate(tokens):
        if token.type != "heading_open":
            continue
        parts = tokens[index + 1].children
        title = "".join(part.content for part in parts if part.type in ("text", "code_inline"))
        anchor = stem = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        anchors.add(anchor)
    return anchors


def links_of(page):
    """Each relative link or image: as it is written, the file that it names, and its anchor."""
    for token in tokens_of(page):
        for part in token.children or ():
            written = part.attrGet("href") or part.attrGet("src")
            if not written:
                continue
            url = urlsplit(written)
            if url.scheme or url.netloc:
                continue
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield written, target, unquote(url.fragment)


def resolves(target, anchor):
    if not (target.is_relative_to(ROOT) and target.exists()):
        return False
    return not anchor or target.suffix != ".md" or anchor in anchors_of(target)


def command_lines(page):
    """The lines of its shell blocks that call gpubench."""
    for token in tokens_of(page):
        lines = token.content.replace("\\\n", " ").splitlines()
        if token.info == "sh":
            yield from (line for line in lines if "gpubench " in line)
        elif token.info == "console":
            yield from (line[2:] for line in lines if line.startswith("$ gpubench "))


def commands_in_prose(page):
    parts = (part for token in tokens_of(page) for part in token.children or ())
    spans = (part.content for part in parts if part.type == "code_inline")
    return [span for span in spans if span.startswith("gpubench ")]


def calls_in(line):
    """The words after each `gpubench`, up to a pipe or a redirection."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    calls, words = [], []
    for word in lexer:
        if word == "gpubench":
            calls.append(words := [])
        elif set(word) <= set(lexer.punctuation_chars):
            words = []
        else:
            words.append(word)
    return calls


def faults_in(lines, in_prose=False):
    """What the real parser objects to. Prose may leave out arguments, or put names for values."""
    for name, *words in (call for line in lines for call in calls_in(line)):
        if name.startswith("-") or name == "COMMAND":
            continue
        if name not in COMMANDS:
            yield f"there is no command {name}"
            continue
        command = COMMANDS[name]
        try:
            if in_prose:
                command.make_parser(command.context_class(command)).parse_args(list(words))
            else:
                command.make_context(name, list(words))
        except typer.BadParameter.__base__ as error:
            yield f"{shlex.join([name, *words])}: {error.format_message()}"


def code_files():
    for folder in CODE_FOLDERS:
        for path in sorted((ROOT / folder).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                yield path


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_relative_link_and_anchor_resolves(page):
    broken = [written for written, target, anchor in links_of(page) if not resolves(target, anchor)]
    assert broken == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_parses(page):
    assert list(faults_in(command_lines(page))) == []
    assert list(faults_in(commands_in_prose(page), in_prose=True)) == []


def test_a_wrong_command_would_be_noticed():
    assert list(faults_in(["gpubench bnech"]))
    assert list(faults_in(["gpubench init && gpubench bench --repeats none | jq ."]))
    assert list(faults_in(["gpubench bench TARGET --cases PATTERN"], in_prose=True))


def test_the_readme_tutorial_and_guides_stay_under_10_000_words():
    pages = [README, DOCS / "tutorial.md", *DOCS.glob("guides/*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) < 10_000


def test_every_page_is_reachable_from_the_readme():
    unreached, to_visit = set(PAGES) - {README}, [README]
    while to_visit:
        found = unreached & {target for _, target, _ in links_of(to_visit.pop())}
        unreached -= found
        to_visit += found
    assert sorted(map(name_of, unreached)) == []


def test_guides_and_reference_pages_lie_in_their_folders():
    assert {page.name for page in DOCS.glob("*.md")} - TOP_LEVEL_PAGES == set()


def test_every_page_that_the_code_mentions_exists():
    missing = [
        f"{name_of(path)}: {mention.decode()}"
        for path in code_files()
        for mention in MENTION.findall(path.read_bytes())
        if not (ROOT / mention.decode()).is_file()
    ]
    assert missing == []
