"""Judges sessions once they have ended, so that it delays no request. Keeps those that failed."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Callable, Optional

from gpubench.agent.load.conversations import faults
from gpubench.agent.load.conversations.sessions import ChatSession, as_message
from gpubench.agent.load.exchange import Client
from gpubench.contract import codec
from gpubench.contract.conversations import Message, ReplyFault, SessionOutcome
from gpubench.contract.errors import BadInput
from gpubench.contract.load import Prompt

# Takes conversations that end with a reply, each with its line of the user's file. Returns why
# each is wrong, or an empty string.
UsersCheck = Callable[[Sequence[tuple[list[Message], Message]]], list[str]]

_LEAST_DISTINCT = 6  # characters; a shorter value turns up by chance


class SessionExaminer:
    def __init__(
        self, client: Client, run: Path, folder: Path, check: Optional[UsersCheck]
    ) -> None:
        """Transcripts go below `folder`, which is in the folder of the `run`."""
        self._client, self._run, self._folder, self._check = client, run, folder, check
        # Of every session so far, since a cache outlives them; by their first characters.
        self._values: dict[str, dict[str, None]] = {}

    def judge(self, sessions: Sequence[ChatSession], title: str) -> tuple[SessionOutcome, ...]:
        """If the user's check breaks, every transcript is kept to mend it with."""
        for value in (value for session in sessions for value in _own_values(session.script)):
            self._values.setdefault(value[:_LEAST_DISTINCT], {})[value] = None
        try:
            reasons = iter(self._ask_user(sessions))
        except BadInput:
            for number, session in enumerate(sessions, 1):
                self._keep(session, [], f"{title}-unjudged-{number}.json")
            raise
        outcomes = []
        for number, session in enumerate(sessions, 1):
            found = self._faults(session, list(itertools.islice(reasons, len(session.replies))))
            outcome = SessionOutcome(len(session.replies), session.finished, error=session.error)
            if found:
                kept = self._keep(session, found, f"{title}-session-{number}.json")
                cut = session.replies[found[0].turn - 1].reply.finish_reason == "length"
                outcome = outcome._replace(fault=found[0], transcript=kept, truncated=cut)
            outcomes.append(outcome)
        return tuple(outcomes)

    def _ask_user(self, sessions: Sequence[ChatSession]) -> list[str]:
        cases = [
            ([*session.messages[: each.before], as_message(each.reply, turn)], session.script.line)
            for session in sessions
            for turn, each in enumerate(session.replies, 1)
        ]
        return self._check(cases) if self._check else [""] * len(cases)

    def _faults(self, session: ChatSession, reasons: Sequence[str]) -> list[ReplyFault]:
        told = _told(session.script) + " ".join(_expected(session.script))
        tools, found = session.script.fields.get("tools") or (), []
        for turn, (each, reason) in enumerate(zip(session.replies, reasons), 1):
            values = self._begun_in(each.reply.reasoning + each.reply.spoken)
            if finding := faults.find(each.reply, each.turn, tools, told, values):
                found.append(ReplyFault(finding[0], turn, self._client.quote(finding[1])))
            if reason:
                found.append(ReplyFault("check", turn, self._client.quote(reason)))
        return found

    def _begun_in(self, said: str) -> Iterator[str]:
        for at in range(len(said)):
            yield from self._values.get(said[at : at + _LEAST_DISTINCT], ())

    def _keep(self, session: ChatSession, found: list[ReplyFault], name: str) -> str:
        document = {"faults": codec.encode(found), "messages": session.messages}
        text = json.dumps({**document, **session.script.fields}, indent=1, ensure_ascii=False)
        path = self._folder / "transcripts" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self._client.mask.data(text.encode(errors="backslashreplace")))
        return str(path.relative_to(self._run))


def _expected(script: Prompt) -> list[str]:
    return [value for turn in script.turns for value in faults.expected_values(turn)]


def _told(script: Prompt) -> str:
    said = [(turn.say, turn.results) for turn in script.turns]
    return json.dumps([said, script.fields], ensure_ascii=False)


def _own_values(script: Prompt) -> list[str]:
    """What it is told and must give back. A fact that any model knows is nobody's own."""
    told = _told(script)
    return [value for value in _expected(script) if len(value) >= _LEAST_DISTINCT and value in told]
