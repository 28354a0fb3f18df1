import pytest

from gpubench.config import document, hosts, units
from gpubench.contract.errors import BadInput

CLEAN = """\
default: box
hosts:
  box: {ssh: gpu, arch: sm_120, gpus: [6, 7], env: {A: b}}
  twin: {ssh: other, arch: sm_120, gpus: [6, 7], env: {A: b}}
"""


@pytest.fixture
def load(tmp_path):
    def read(content):
        path = tmp_path / "hosts.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hosts.load(tmp_path)

    return read


@pytest.fixture
def refusal(load):
    def read(content):
        with pytest.raises(BadInput) as caught:
            load(content)
        return caught.value.problem

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"---\n{CLEAN}...\n",
        f"{CLEAN}---\n",
        """
x-card: &card {arch: sm_120, gpus: ["6", 7]}
default: box
hosts:
  box: &box
    <<: *card
    ssh: gpu
    env: {A: b}
  twin:
    ssh: other
    <<: [*box, {arch: sm_90}]
""",
    ],
    ids=["bom", "utf-16", "crlf", "markers", "trailing marker", "anchors and merges"],
)
def test_a_file_saved_another_way_reads_as_the_clean_one(load, content):
    assert load(content) == load(CLEAN)


def test_two_hosts_of_one_name_are_refused_with_both_lines(refusal):
    problem = refusal("hosts:\n  box: {}\n  other: {}\n  box: {}\n")
    assert problem.what == "hosts.box is given twice, on lines 2 and 4"


def test_a_misspelt_key_gets_its_line_and_the_nearest_key(refusal):
    problem = refusal("default: a\nhsots:\n  a: {}\n")
    assert (problem.what, problem.fix) == ("unknown key hsots", "did you mean hosts?")
    assert problem.where.endswith("hosts.yaml:2")


def test_values_keep_their_text(load):
    project = load("hosts:\n  a:\n    env: {A: off, B: 010, C: 12.10, D: 1e3, E: 1:30, F: }\n")
    expected = {"A": "off", "B": "010", "C": "12.10", "D": "1e3", "E": "1:30", "F": ""}
    assert project.hosts["a"].site.env == expected


def test_a_host_may_be_named_like_a_boolean_or_a_number(load):
    assert list(load("hosts: {no: {}, 010: {}}").hosts) == ["no", "010"]


BOMB = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "cause", "line"),
    [
        ("", "empty", None),
        ("# only a comment\n", "empty", None),
        ("hosts:\n\tbox: {}\n", "tab", 2),
        ("hosts: {a: {}}\n---\nhosts: {b: {}}\n", "second document", 3),
        ("hosts: [a, b\n", "not valid YAML", 2),
        (b"hosts: {\xe4: {}}", "not text", None),
        ("- a\n", "must be a mapping", 1),
        ("hosts:\n", "at least one host", 1),
        ("hosts: &a {a: *a}\n", "contains itself", 1),
        ("hosts: " + "[" * 5000, "nested deeper", None),
        (BOMB, "aliases expand", None),
        (f"x-a: &a {'y' * 20_000}\nexclude: [{'*a,' * 1000}]", "expand to over 16 MiB", None),
        (f"exclude: [{'a,' * 500_000}]", "keys and values", None),
        ("#" * (document.MAX_BYTES + 1), "larger than", None),
        ("hosts: {a: {}}\nexclude:\n  - !keep.bin\n", "YAML tag", 3),
        ("default: bx\nhosts: {box: {}}\n", "did you mean box", 1),
        ("hosts:\n  ../up: {}\n", "not a host's name", 2),
        ("hosts:\n  a:\n    arch: sm120\n", "such as sm_90", 3),
        ("hosts:\n  a:\n    arch: sm_12\n", "such as sm_90", 3),
        ("hosts:\n  a:\n    require_gpu: maybe\n", "true or false", 3),
        ("hosts:\n  a:\n    gpus: [0, x]\n", "UUID", 3),
        ("hosts:\n  a:\n    port: 22\n", "needs `ssh`", 3),
        ("hosts:\n  a:\n    ssh: b\n    port: 70000\n", "1 to 65535", 4),
        ("hosts:\n  a:\n    ssh: -oProxyCommand=x\n", "must be an alias", 3),
        ("hosts:\n  a:\n    ssh: b\n    transport: paramiko\n", "openssh, fabric", 4),
        ("hosts:\n  a:\n    env: {A-B: c}\n", "environment variable", 3),
        ("hosts:\n  a:\n    env: {A: [b]}\n", "must be text", 3),
        ('hosts:\n  a:\n    env: {A: "\\0"}\n', "NUL", 3),
        ("hosts:\n  a:\n    dir: sub\n", "inside the project", 3),
        ("hosts:\n  a:\n    cache: 4\n", "such as 512MiB", 3),
        ("hosts:\n  a:\n    service: {url: 30000}\n", "must be a URL", 3),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_refused_with_its_cause_and_place(refusal, content, cause, line):
    problem = refusal(content)
    assert cause in f"{problem.what} {problem.fix}"
    assert problem.where.endswith(f"hosts.yaml:{line}" if line else "hosts.yaml")


def test_each_checkout_gets_a_dir_of_its_own(tmp_path):
    dirs = set()
    for parent in ("a", "b"):
        root = tmp_path / parent / "my engine"
        root.mkdir(parents=True)
        (root / "hosts.yaml").write_text("hosts: {box: {ssh: box}}")
        dirs.add(hosts.load(root).hosts["box"].site.dir)
    assert len(dirs) == 2
    assert all(folder.startswith("~/gpubench/my-engine-") for folder in dirs)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.seconds, "45m", 2700),
        (units.seconds, "1.5", 1.5),
        (units.size, "4GiB", 4 << 30),
        (units.size, "2 GB", 2_000_000_000),
        (units.fraction, "5%", 0.05),
        (units.fraction, "1", 1),
        (units.architectures, "sm_90, sm_120a", ("sm_90", "sm_120a")),
    ],
)
def test_quantities_are_read_with_their_units(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [(units.seconds, "0"), (units.seconds, "nan"), (units.fraction, "5"), (units.size, "-1G")],
)
def test_a_quantity_out_of_range_is_refused(parse, text):
    with pytest.raises(ValueError, match="such as"):
        parse(text)


@pytest.mark.parametrize(
    ("content", "what", "line"),
    [
        (f"```yaml\n{CLEAN}```\n", "Markdown", 1),
        (CLEAN.replace("default: ", "default:\xa0"), "no-break space", 1),
        (CLEAN.replace("  twin", "\xa0\xa0twin"), "no-break space", 4),
        (CLEAN.replace("A: b", "A:\xa0b"), "no-break space", 3),
        ("hosts:\n  box:\n    ssh: a\n    port:\xa022\n    arch: sm_90\n", "no-break space", 4),
    ],
)
def test_what_comes_along_from_a_web_page_is_named(refusal, content, what, line):
    problem = refusal(content)
    assert what in problem.what
    assert problem.where.endswith(f":{line}")
