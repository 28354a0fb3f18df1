"""The keys of one server's recipe."""

import json
import re
from pathlib import Path

from gpubench.config import arguments, slurm, units
from gpubench.config.hosts import gpu_name
from gpubench.config.node import Fields, Node
from gpubench.config.requirements import read_requirements
from gpubench.contract.engines import ENGINES
from gpubench.contract.recipe import SERVICE, Ready, Recipe, Value
from gpubench.contract.site import VISIBLE_DEVICES

KEYS = (
    *("name", "host", "engine", "command", "script", "args", "env", "port", "ready", "fatal"),
    *("gpus", "memory", "python", "cwd", "kernels", "requires", "must_run", "artifacts"),
    *("grace", "replace_timeout", "log_limit", "slurm", "plugins", "must_log", "patches"),
)
_LEAST_LOG_BYTES = 64 << 10
_DEFAULTS = Recipe("")
# YAML joins the lines of a pasted command, and leaves each one's backslash. Quoted text is skipped.
_FOLDED = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*")|(?<=\s)\\ (?=\S)""")
_CONTAINER_RUN = re.compile(r"\b(?:docker|podman)\b.*?\srun\s(.*)", re.DOTALL)
_PUBLISHED = re.compile(r"""(?<!\S)(?:-d?p|--publish)[ =]?["']?(?:\S*:)?(\d+):(\d+)\b(?!-|/udp)""")


def identity(path: Path, fields: Fields) -> Recipe:
    """With the keys that a group has too."""
    return Recipe(
        _name(fields["name"] if "name" in fields else Node(str(path), "name", path.stem)),
        file=str(path),
        host=fields.get("host", Node.line, ""),
        slurm=slurm.read(fields["slurm"]),
    )


def read(named: Recipe, fields: Fields) -> Recipe:
    recipe = named._replace(
        engine=fields.get("engine", lambda node: node.choice(ENGINES), ""),
        args=tuple(arguments.arguments(fields["args"])),
        env=arguments.variables(fields["env"]),
        memory=fields["memory"].parsed(units.size) if "memory" in fields else None,
        python=fields.get("python", Node.line, ""),
        cwd=fields.get("cwd", Node.line, ""),
        kernels=_lines(fields["kernels"]),
        requires=_lines(fields["requires"]),
        must_run=read_requirements(fields["must_run"]),
        artifacts=_lines(fields["artifacts"]),
        fatal=tuple(map(_log_pattern, fields["fatal"].sequence())),
        grace_s=fields.get("grace", lambda node: node.parsed(grace), _DEFAULTS.grace_s),
        replace_timeout_s=fields.get("replace_timeout", _seconds, _DEFAULTS.replace_timeout_s),
        log_bytes=fields.get("log_limit", _log_limit, _DEFAULTS.log_bytes),
        patches=() if fields["patches"].value == "" else _lines(fields["patches"]),
        plugins=_plugins(fields),
        must_log=tuple(map(_log_pattern, fields["must_log"].sequence())),
    )
    recipe = _with_gpus(_with_port(_with_program(recipe, fields), fields), fields)
    return recipe._replace(ready=_ready(recipe, fields["ready"]))


def grace(text: str) -> float:
    return 0.0 if text in ("0", "0s") else units.seconds(text)


def _name(node: Node) -> str:
    if node.text() == SERVICE:
        raise node.error(f"cannot be {SERVICE}, which is the host's own", "give it another `name`")
    if not re.fullmatch(r"\w[\w.+-]{0,59}", node.text()):
        fix = "set `name` to at most 60 letters, digits and . _ + -"
        raise node.error(f"cannot be {node.text()!r}", fix)
    return node.text()


def _with_program(recipe: Recipe, fields: Fields) -> Recipe:
    command = fields["command"]
    if "script" in fields:
        if "command" in fields:
            raise command.error("and script are both given", "remove one of them")
        return recipe._replace(script=fields["script"].line())
    if isinstance(command.value, str) and command.value.strip():
        return recipe._replace(shell=_shell(command, bool(recipe.args)))
    words = command.texts() if "command" in fields else recipe.traits.command
    if not (words and words[0].strip()):
        raise command.error("is missing", "give the recipe a `command`, a `script` or an `engine`")
    return recipe._replace(command=words)


def _shell(node: Node, has_arguments: bool) -> str:
    """`args` must never be dropped in silence."""
    text = _FOLDED.sub(lambda found: found[1] or "", node.text())
    if not has_arguments or re.search(r"\$\{?[@*1-9]", text):
        return text
    if re.search(r"[|;&#\n]", text.strip().replace("\\\n", "")):
        raise node.error("has several commands, and does not say which takes `args`", 'add "$@"')
    return f'{text.strip()} "$@"'


def _with_port(recipe: Recipe, fields: Fields) -> Recipe:
    """An engine is told its port, and by default binds loopback."""
    port = fields["port"].integer(1, 65535) if "port" in fields else None
    inside = _published(recipe)
    outside = {inner: outer for outer, inner in reversed(inside.items())}
    if (given := recipe.argument("port")) and (recipe.engine or port):
        node = Node(fields["args"].where, "the argument --port", given.text)
        number = node.integer(1, 65535)
        if port and number not in (port, inside.get(port)):
            raise fields["port"].error(f"is {port}, but --port is {number}", "give it only once")
        return recipe._replace(port=port or outside.get(number, number))
    if not recipe.engine:
        return recipe._replace(port=port)
    port = port or outside.get(recipe.traits.default_port, recipe.traits.default_port)
    added = ["--port", str(inside.get(port, port))] if recipe.command else []
    if recipe.command == recipe.traits.command and not recipe.argument("host"):
        added += ["--host", "127.0.0.1"]
    return recipe._replace(port=port, args=(*recipe.args, *map(Value, added)))


def _published(recipe: Recipe) -> dict[int, int]:
    """A container's ports by the host's, as the `-p` of a `run` in the command gives them."""
    run = _CONTAINER_RUN.search(recipe.shell or " ".join(recipe.command))
    return {int(outer): int(inner) for outer, inner in _PUBLISHED.findall(run[1] if run else "")}


def _with_gpus(recipe: Recipe, fields: Fields) -> Recipe:
    """CUDA_VISIBLE_DEVICES in `env` is another way to write `gpus`, and is checked like it."""
    node, env = fields["gpus"], dict(recipe.env)
    if (visible := env.get(VISIBLE_DEVICES)) and not visible.text.startswith("MIG-"):
        if "gpus" in fields:
            raise node.error("and env.CUDA_VISIBLE_DEVICES are both given", "remove one of them")
        node = fields["env"].mapping()[VISIBLE_DEVICES]
        del env[VISIBLE_DEVICES]
    if node.value is None:
        return recipe
    names = [
        item._replace(value=word).parsed(gpu_name)
        for item in node.sequence()
        for word in item.text().replace(",", " ").split()
    ]
    if len(set(names)) < len(names):
        raise node.error("names a GPU twice")
    if recipe.memory and not names:
        raise fields["memory"].error("is given, but `gpus` is empty")
    return recipe._replace(gpus=tuple(names), env=env)


def _ready(recipe: Recipe, node: Node) -> Ready:
    fields = node.fields("http", "body", "log", "timeout")
    log = fields.get("log", _log_pattern, "")
    http = fields.get("http", Node.line, "" if log else recipe.traits.ready)
    if http and not re.fullmatch(r"/[!-~]*", http):
        raise fields["http"].error("must be a path, such as /health")
    if http and not recipe.port:
        raise fields["http"].error("needs the recipe's `port`")
    body = arguments.json_text(fields["body"]) if "body" in fields else None
    if body is not None:
        if "http" not in fields:
            raise fields["body"].error("needs `http`, the path to post it to")
        try:
            json.loads(body)
        except ValueError as error:
            raise fields["body"].error(f"is not JSON: {error}") from None
    return Ready(http, body, log, fields.get("timeout", _seconds, Ready().timeout_s))


def _plugins(fields: Fields) -> tuple[str, ...]:
    node = fields["plugins"]
    if (folders := _lines(node)) and not fields["must_log"].sequence():
        raise node.error(
            "needs `must_log`, since a server goes on without a plugin that it never calls",
            "give `must_log` a line that the plugin prints when it is first called",
        )
    if any(":" in folder for folder in folders):
        raise node.error("cannot have a colon in a folder's name", "list several as [a, b]")
    return folders


def _log_pattern(node: Node) -> str:
    if re.search(node.pattern(), ""):
        raise node.error("matches every line")
    return node.pattern()


def _log_limit(node: Node) -> int:
    if (limit := node.parsed(units.size)) < _LEAST_LOG_BYTES:
        raise node.error(f"must be at least {_LEAST_LOG_BYTES >> 10}KiB")
    return limit


def _seconds(node: Node) -> float:
    return node.parsed(units.seconds)


def _lines(node: Node) -> tuple[str, ...]:
    return tuple(item.line() for item in node.sequence())
