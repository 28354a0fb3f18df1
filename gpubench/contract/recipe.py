"""A recipe as both ends know it; config/recipes.py reads it. It holds no secret's value."""

from typing import NamedTuple, Optional

from gpubench.contract.engines import Engine, engine_named


class Requirement(NamedTuple):
    library: str  # as `inspect` takes it
    kernel: str = ""  # as its --symbol


SERVICE = "service"  # the name of the host's own server
USUAL_GRACE_S = 30.0


class Value(NamedTuple):
    text: str
    secret: bool = False  # then `text` names the laptop's variable that holds it


class Ready(NamedTuple):
    """All that is given must hold. With a port, one of the server's processes must listen on it."""

    http: str = ""
    body: Optional[str] = None  # JSON to POST there
    log: str = ""
    timeout_s: float = 7200.0


class Recipe(NamedTuple):
    name: str
    file: str = ""  # from the project's root
    variant: str = ""
    overrides: tuple[str, ...] = ()
    host: str = ""
    engine: str = ""
    # Exactly one of these three is given.
    command: tuple[str, ...] = ()
    shell: str = ""
    script: str = ""
    args: tuple[Value, ...] = ()
    env: dict[str, Value] = {}  # noqa: RUF012
    port: Optional[int] = None
    ready: Ready = Ready()
    gpus: Optional[tuple[str, ...]] = None  # None: all of the host's
    memory: Optional[int] = None  # bytes on each of them
    python: str = ""
    cwd: str = ""
    kernels: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    must_run: tuple[Requirement, ...] = ()
    artifacts: tuple[str, ...] = ()
    fatal: tuple[str, ...] = ()
    grace_s: float = USUAL_GRACE_S
    replace_timeout_s: float = 300.0
    log_bytes: int = 128 << 20
    slurm: tuple[str, ...] = ()  # options for sbatch, over the host's
    plugins: tuple[str, ...] = ()  # folders for its PYTHONPATH
    must_log: tuple[str, ...] = ()  # each matches a line of its log by the time that it answers
    patches: tuple[str, ...] = ()  # diffs, from the project's root
    # A group has `members`, named GROUP/MEMBER, each after those that it waits for. Its `engine`
    # and `port` are those of its `front`, and its `gpus` and `kernels` those of them all.
    members: "tuple[Recipe, ...]" = ()
    front: str = ""
    after: tuple[str, ...] = ()  # of a member

    @property
    def parts(self) -> "tuple[Recipe, ...]":
        """The programs that it runs: a group's members, or else itself."""
        return self.members or (self,)

    @property
    def ports(self) -> set[int]:
        return {part.port for part in self.parts if part.port}

    @property
    def traits(self) -> Engine:
        return engine_named(self.engine)

    @property
    def secrets(self) -> list[str]:
        values = (value for part in self.parts for value in (*part.args, *part.env.values()))
        return sorted({value.text for value in values if value.secret})

    def argument(self, name: str) -> Optional[Value]:
        """What the program is given for `--name`, or for `-n`."""
        flag = f"--{name}" if len(name) > 1 else f"-{name}"
        words = [*map(Value, self.command), *self.args]
        for word, following in reversed(list(zip(words, [*words[1:], None]))):
            given, equals, rest = word.text.partition("=")
            if not word.secret and given.replace("_", "-") == flag:
                return Value(rest) if equals else following
        return None
