"""Takes one server through a workload."""

import itertools
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, Optional

from gpubench.agent.load import prompts
from gpubench.agent.load.conversations import recall
from gpubench.agent.load.conversations.examiner import SessionExaminer
from gpubench.agent.load.conversations.sessions import ChatSession
from gpubench.agent.load.engine_figures import EngineWatch
from gpubench.agent.load.exchange import Client, Exchange, HttpRequest
from gpubench.agent.load.generator import Generator, arrivals
from gpubench.agent.network import probe
from gpubench.agent.network.endpoints import Endpoints
from gpubench.contract.conversations import SessionsAlone
from gpubench.contract.engines import Engine, engine_named
from gpubench.contract.errors import Failed, HostError
from gpubench.contract.events import Emit, Note, Progress
from gpubench.contract.load import ANSWER_TOKENS, Answers, Prompt, Workload

_LEAST_CROWD = 8
_LEAST_VOCABULARY = 256  # a token for each byte
_RIVALS = 5  # the most that OpenAI's completions give
_RARE_WORDS = "Zealand quartz bureaucracy asymptotic Kubernetes marmalade Wittgenstein"
_KEY_ADVICE = "put the server's key in a variable, and name that with --api-key-env"


class Observers(NamedTuple):
    """What a measurement learns besides its times."""

    engines: Sequence[Endpoints] = ()  # asked for their figures; by default the server itself
    examiner: Optional[SessionExaminer] = None  # needed for sessions
    sent_before: bool = False


class Driver:
    def __init__(
        self,
        client: Client,
        workload: Workload,
        lines: Sequence[Prompt],
        emit: Emit,
        observers: Optional[Observers] = None,
    ) -> None:
        """`lines` are those of the prompts file; without any, prompts are generated."""
        self._client, self._workload, self._emit = client, workload, emit
        self._observers = observers or Observers()
        self.failures = 0
        if 0 < len(lines) < (total := workload.total_requests()):
            uses = f"{total:,} sessions" if workload.sessions else f"{total:,} requests"
            own = f"{len(lines):,} prompts are" if len(lines) > 1 else "one prompt is"
            emit(Note(f"the file's {own} reused for {uses}, which favours a prefix cache", True))
        if workload.sessions and not workload.check and (blind := sum(map(_is_blind, lines))):
            text = f"no `expect` in {blind:,} of {len(lines):,} conversations, and no --check"
            emit(Note(f"{text}: only loops, garbled text and malformed calls count there", True))
        listed, vocabulary, self._engine = _first_model(client)
        self._model = workload.model or listed
        self._engines = self._observers.engines or [
            Endpoints(client.url, self._engine, client.api_key)
        ]
        self._chance = random.Random(workload.seed)
        self._measured = 0
        self._crowd = _LEAST_CROWD
        if workload.shuffles:
            lines = random.Random(workload.seed).sample(lines, len(lines))
        self._scripts = itertools.cycle(lines) if lines else recall.scripts(workload)
        self._held: list[ChatSession] = []  # the latest that were sent
        self._requests: Iterator[HttpRequest]
        if workload.sessions:  # their opening requests make the crowd around the questions
            self._requests = (prompts.request_for(s, workload, self._model) for s in self._scripts)
        elif lines:
            self._requests = prompts.from_file(lines, workload, self._model)
        else:
            self._requests = self._generate(vocabulary)

    def measure(self) -> None:
        """Emits each measurement. Gives up after one in which nothing was completed."""
        workload = self._workload
        for level in workload.concurrency:
            self.warm_up(level)
            for repeat in range(workload.repeats):
                which = f" ({repeat + 1}/{workload.repeats})" if workload.repeats > 1 else ""
                self.measure_once(level, workload.pace(level) + which)
        if workload.alone:
            self._hold_alone([session.script for session in self._held[: workload.alone]])

    def warm_up(self, level: int) -> None:
        if count := self._workload.warmup_at(level):
            title = f"warming up at {self._workload.pace(level)}"
            found = _whole(self._send(level, self._next(count), count, title)).measurement()
            if failed := [sample for sample in found.samples if sample.outcome != "completed"]:
                text = f"{len(failed)} of {len(found.samples)} warm-up requests failed"
                self._emit(Note(f"{text}: {failed[0].error}", warning=True))

    def measure_once(self, level: int, title: str) -> None:
        workload, count = self._workload, self._workload.requests_at(level)
        times = arrivals(self._chance, workload.rate, count) if workload.rate else ()
        requests = self._next(count)
        with EngineWatch(self._engines) as watch:
            sent = self._send(level, requests, count, title, times)
        self._measured += 1
        self._crowd = max(self._crowd, sent.peak)
        found = sent.measurement(self._engine.role_is_a_token)._replace(
            engine=watch.figures(), sent_before=self._observers.sent_before
        )
        try:
            if examiner := self._observers.examiner:
                title = f"load-{self._measured}"
                found = found._replace(sessions=examiner.judge(self._held, title))
        finally:  # its times outlive a check that breaks
            self._emit(found)
        _whole(sent)
        failed = sum(sample.outcome != "completed" for sample in found.samples)
        self.failures += failed
        if failed == len(found.samples):
            what = f"every request failed at {workload.pace(level)}"
            raise self._refusal(what, sent.exchanges[0])

    def answer(self, questions: Sequence[Prompt]) -> Answers:
        """Each question by itself, twice, and then amid the workload's own requests."""
        self._emit(Progress("asking for answers"))
        asked = [self._question(prompt, with_odds=True) for prompt in questions]
        alone = self._ask(1, asked)
        if any(each.outcome != "completed" for each in alone):  # some refuse log-probabilities
            asked = [self._question(prompt, with_odds=False) for prompt in questions]
            alone = self._ask(1, asked)
        again = self._ask(1, asked)
        others = self._crowd - 1
        mixed = [*islice(self._requests, others), *asked, *islice(self._requests, others)]
        loaded = self._ask(self._crowd, mixed)[others:][: len(asked)]
        if failed := [each for each in (*alone, *again, *loaded) if each.outcome != "completed"]:
            self.failures += len(failed)
            text = f"a question went unanswered at {failed[0].path}: {failed[0].error}"
            self._emit(Note(text, warning=True))
        rounds = {"alone": alone, "again": again, "loaded": loaded}
        odds = {name: tuple(each.completion.odds for each in rounds[name]) for name in rounds}
        return Answers(_texts(alone), _texts(again), _texts(loaded), odds)

    def _question(self, prompt: Prompt, with_odds: bool) -> HttpRequest:
        """Odds are not streamed: SGLang's chat would omit those of reasoning, calls and the end."""
        fields: dict[str, Any] = {
            "max_tokens": ANSWER_TOKENS,
            "ignore_eos": False,
            "temperature": 0,
        }
        if with_odds:
            chat = {"logprobs": True, "top_logprobs": _RIVALS}
            fields |= {"stream": False, **(chat if prompt.messages else {"logprobs": _RIVALS})}
        return prompts.request_for(prompt, self._workload, self._model, **fields)

    def _hold_alone(self, scripts: Sequence[Prompt]) -> None:
        """With a salt where one is taken, or they would read what the load left in the cache."""
        assert self._observers.examiner
        names = {each.cache_salt for each in (self._engine, *(e.engine for e in self._engines))}
        salt = dict.fromkeys(names - {""}, f"alone-{random.getrandbits(64):x}")
        requests = self._begin(s._replace(fields={**s.fields, **salt}) for s in scripts)
        sent = self._send(1, requests, len(scripts), "the same sessions alone")
        self.failures += sum(each.outcome != "completed" for each in sent.exchanges)
        self._emit(SessionsAlone(self._observers.examiner.judge(self._held, "alone")))
        _whole(sent)

    def _next(self, count: int) -> Iterable[HttpRequest]:
        if self._workload.sessions:
            return self._begin(islice(self._scripts, count))
        return islice(self._requests, count)

    def _begin(self, scripts: Iterable[Prompt]) -> list[HttpRequest]:
        self._held = [ChatSession(script, self._workload, self._model) for script in scripts]
        return [session.begin() for session in self._held]

    def _generator(self, concurrency: int) -> Generator:
        return Generator(self._client, concurrency, self._workload.timeout_s)

    def _ask(self, concurrency: int, requests: Iterable[HttpRequest]) -> list[Exchange]:
        return _whole(self._generator(concurrency).run(requests)).exchanges

    def _send(
        self,
        concurrency: int,
        requests: Iterable[HttpRequest],
        count: int,
        title: str,
        times: Sequence[float] = (),
    ) -> Generator:
        total = sum(len(session.script.turns) for session in self._held) or count

        def progress(done: int) -> None:
            self._emit(Progress(title, done, total))

        progress(0)
        return self._generator(concurrency).run(requests, progress, times)

    def _generate(self, vocabulary: int) -> Iterator[HttpRequest]:
        """Token ids if the server takes them, which one request with a prompt of its own tells."""
        workload = self._workload
        if self._engine.tokenize:
            vocabulary = self._known_vocabulary(self._engine.tokenize)
        trial = workload._replace(output_len=1, shared_prefix=0, seed=workload.seed + 1)
        with_tokens = self._try(prompts.as_tokens(trial, self._model, vocabulary))
        if not 400 <= with_tokens.completion.http_status < 500:
            return prompts.as_tokens(workload, self._model, vocabulary)
        with_words = self._try(prompts.as_words(trial, self._model))
        if with_words.outcome != "completed":
            raise self._refusal("the server refuses the workload", with_tokens)
        self._emit(Note("the server takes no token ids, so --input-len counts words", warning=True))
        return prompts.as_words(workload, self._model)

    def _known_vocabulary(self, path: str) -> int:
        """Up to the highest id that its tokenizer gives for some rare words."""
        body, client = (
            json.dumps({"prompt": _RARE_WORDS, "add_special_tokens": False}),
            self._client,
        )
        answer = probe.request(client.url + path, body, timeout_s=30, api_key=client.api_key)
        with suppress(LookupError, TypeError, ValueError):
            return max(16, int(max(json.loads(answer.body)["tokens"])) + 1)
        text = (
            f"{path} gives no ids ({answer.describe()}), and one beyond the vocabulary would end"
            f" the server: prompts keep to ids below {_LEAST_VOCABULARY}"
        )
        self._emit(Note(text, warning=True))
        return _LEAST_VOCABULARY

    def _try(self, requests: Iterator[HttpRequest]) -> Exchange:
        return self._ask(1, islice(requests, 1))[0]

    def _refusal(self, what: str, failed: Exchange) -> Failed:
        fix = _KEY_ADVICE if failed.completion.http_status in probe.DENIALS else ""
        return Failed(f"{what}: {failed.error}", where=self._client.url + failed.path, fix=fix)


def _is_blind(script: Prompt) -> bool:
    return not any(turn.texts or turn.tool for turn in script.turns)


def _whole(sent: Generator) -> Generator:
    """Raises why the server ended, if that cut it short."""
    if sent.problem:
        raise sent.problem.error()
    return sent


def _first_model(client: Client) -> tuple[str, int, Engine]:
    """Its name, the size of its vocabulary, and the engine, as far as that can be learned."""
    answer = probe.request(f"{client.url}/v1/models", timeout_s=30, api_key=client.api_key)
    if answer.status == 0 or answer.status >= 500:
        raise HostError(
            f"the server is not ready: {answer.describe()}",
            where=f"{client.url}/v1/models",
            fix="wait until it has loaded; `gpubench ps` tells",
        )
    name, vocabulary, engine = "default", prompts.COMMON_VOCABULARY, engine_named("")
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        model = json.loads(answer.body)["data"][0]
        name = str(model["id"])
        engine = engine_named(model.get("owned_by", ""))
        vocabulary = max(16, int(model["meta"]["n_vocab"]))
    return name, vocabulary, engine


def _texts(exchanges: Sequence[Exchange]) -> tuple[Optional[str], ...]:
    replies = (e.completion.reply if e.outcome == "completed" else None for e in exchanges)
    return tuple(reply.reasoning + reply.spoken if reply else None for reply in replies)
