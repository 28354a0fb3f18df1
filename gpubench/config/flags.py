"""The flags and paths in kernels/build.yaml that end up on nvcc's command line."""

import re
import shlex

from gpubench.config.node import Node

# nvcc hands paths to a shell, in double quotes.
UNSAFE = re.compile(r'["$`\\\n]')


def flags_of(node: Node) -> tuple[str, ...]:
    """A list, or one string of them as on a command line."""
    flags = tuple(node.parsed(_words)) if isinstance(node.value, str) else node.texts()
    for flag in flags:
        if re.match(r"(-arch|-gencode|-code|--gpu-architecture|--generate-code)(=|$)", flag):
            raise node.error(
                f"has {flag}",
                "give the architecture as --arch, or as the target's or host's `arch`",
            )
    return flags


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError("words with balanced quotes") from None


def paths_of(node: Node) -> tuple[str, ...]:
    for item in node.sequence():
        if UNSAFE.search(item.line()):
            raise item.error(f"has {item.text()}", 'variables and " ` \\ are not supported here')
    return node.texts()
