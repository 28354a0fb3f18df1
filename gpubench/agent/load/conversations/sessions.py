"""One conversation with a server: each reply is fed back, with results for its tool calls."""

from typing import NamedTuple, Optional

from gpubench.agent.load import prompts
from gpubench.agent.load.exchange import Exchange, HttpRequest
from gpubench.agent.load.reply import Reply
from gpubench.contract.conversations import Message, Turn
from gpubench.contract.load import Prompt, Workload

_USUAL_RESULT = "ok"


class Replied(NamedTuple):
    turn: Turn
    reply: Reply
    before: int  # how many messages the request had


class ChatSession:
    def __init__(self, script: Prompt, workload: Workload, model: str) -> None:
        self.script, self._workload, self._model = script, workload, model
        self.messages: list[Message] = []
        self.replies: list[Replied] = []
        self.finished, self.error = False, ""
        self._turns = iter(script.turns)
        self._turn = Turn()

    def begin(self) -> HttpRequest:
        return self._ask(next(self._turns))

    def _ask(self, turn: Turn) -> HttpRequest:
        self._turn = turn
        self.messages += turn.say
        prompt = self.script._replace(messages=tuple(self.messages))
        return prompts.request_for(prompt, self._workload, self._model)._replace(then=self._hear)

    def _hear(self, exchange: Exchange) -> Optional[HttpRequest]:
        if exchange.outcome != "completed":
            self.error = exchange.error
            return None
        reply = exchange.completion.reply
        self.replies.append(Replied(self._turn, reply, len(self.messages)))
        said = as_message(reply, len(self.replies))
        if any(call.parsed() is None or not call.name for call in reply.calls):
            # Engines parse the calls in a history, and would refuse this one.
            said = {"role": "assistant", "content": reply.spoken}
        self.messages.append(said)
        calls = said.get("tool_calls", ())
        # A turn that only returns results has nothing to say after a reply without a call.
        turn = next((turn for turn in self._turns if turn.say or calls), None)
        if turn is None:
            self.finished = True
            return None
        for at, call in enumerate(calls):
            result = turn.results[at] if at < len(turn.results) else _USUAL_RESULT
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self._ask(turn)


def as_message(reply: Reply, turn: int) -> Message:
    message: Message = {"role": "assistant", "content": reply.content}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": call.id or f"call_{turn}_{at}",
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments or "{}"},
            }
            for at, call in enumerate(reply.calls)
        ]
    return message
