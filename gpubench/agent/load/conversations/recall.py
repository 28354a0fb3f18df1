"""The built-in conversation: each session has codes of its own, to return through a tool.

Odd turns ask for a code from the system prompt, and even turns for one from the latest tool
result. So a session reads both the oldest and the newest part of its cache.
"""

import itertools
import json
import random
from collections.abc import Iterator

from gpubench.agent.load.prompts import WORDS
from gpubench.contract.conversations import Turn
from gpubench.contract.load import Prompt, Workload

_NAME = "report_code"
_TOOL = {
    "type": "function",
    "function": {
        "name": _NAME,
        "description": "Reports the code that was asked for.",
        "parameters": {
            "type": "object",
            "properties": {"code": {"type": "string", "description": "The code, copied exactly."}},
            "required": ["code"],
        },
    },
}
_RULE = f"Answer each request with one call of {_NAME}. Copy the code exactly."
_THINGS = ("order", "invoice", "parcel", "ticket", "voucher", "locker", "booking", "permit")
_FILLER = WORDS.split()
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


def scripts(workload: Workload) -> Iterator[Prompt]:
    """The same seed gives the same sessions."""
    chance = random.Random(workload.seed)
    shared = " ".join(chance.choices(_FILLER, k=workload.shared_prefix))
    return (_script(chance, shared, workload) for _ in itertools.count())


def _script(chance: random.Random, shared: str, workload: Workload) -> Prompt:
    codes = {_thing(number): _code(chance) for number in range(workload.turns)}
    listed = [f"The {thing} code is {code}." for thing, code in list(codes.items())[::2]]
    filler = " ".join(chance.choices(_FILLER, k=workload.input_len - workload.shared_prefix))
    system = "\n".join([shared, *listed, f"Notes, which you can ignore: {filler}", _RULE]).strip()
    turns = []
    for number, (thing, code) in enumerate(codes.items()):
        question = {"role": "user", "content": f"Report the {thing} code."}
        say = (question,) if number else ({"role": "system", "content": system}, question)
        news = {f"{thing} code": code} if number % 2 else {}
        result = json.dumps({"status": "recorded", **news})
        turns.append(Turn(say, (result,), tool=_NAME, arguments={"code": code}, calls="one"))
    return Prompt(messages=turns[0].say, fields={"tools": [_TOOL]}, turns=tuple(turns))


def _thing(number: int) -> str:
    lap, place = divmod(number, len(_THINGS))
    return f"{_THINGS[place]} {lap + 1}" if lap else _THINGS[place]


def _code(chance: random.Random) -> str:
    return f"{''.join(chance.choices(_LETTERS, k=3))}-{chance.randrange(10**5, 10**6)}"
