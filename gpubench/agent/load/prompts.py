"""The requests of a workload: generated prompts, or the lines of a file."""

import itertools
import json
import random
from collections.abc import Iterator, Sequence
from typing import Any

from gpubench.agent.load.exchange import HttpRequest
from gpubench.contract.load import Prompt, Workload

# Ids below this are ordinary tokens in every model that is served, the first eighth aside.
COMMON_VOCABULARY = 16_000

WORDS = (
    "area back ball bank bird blue boat body book call card care case city club cold cost dark "
    "data deal deep door draw drop east face fact fall farm fast file film find fire fish five "
    "food foot form four free game girl gold good hair half hall hand hard head help high hill "
    "home hope hour idea keep kind king lake land last late life line list long look love main "
    "mind moon move name near news next note open page park part plan play rain read real rest "
    "road rock room rule ship shop side sign size snow song star step stop talk team test time "
    "town tree turn type unit view wall warm wave week west wide wind wood word work year"
)
_POOL = 1 << 16
_HEAD = 3


def request_for(prompt: Prompt, workload: Workload, model: str, **fields: Any) -> HttpRequest:
    asked = {"messages": prompt.messages} if prompt.messages else {"prompt": prompt.text}
    length = prompt.output_len or workload.output_len
    fields = {"max_tokens": length, **prompt.fields, **fields, **asked}
    path = "/v1/chat/completions" if prompt.messages else "/v1/completions"
    return HttpRequest(path, _body(workload, model, fields), streamed=fields.get("stream", True))


def from_file(prompts: Sequence[Prompt], workload: Workload, model: str) -> Iterator[HttpRequest]:
    """In order, and then round again."""
    return itertools.cycle([request_for(prompt, workload, model) for prompt in prompts])


def as_tokens(workload: Workload, model: str, vocabulary: int) -> Iterator[HttpRequest]:
    """Token ids, so that the length is exact whatever the tokenizer."""
    size = min(vocabulary, COMMON_VOCABULARY)
    symbols = [b",%5d" % token for token in range(size // 8, size - size // 8)]
    return _generated(workload, model, symbols, b"[%b]")


def as_words(workload: Workload, model: str) -> Iterator[HttpRequest]:
    """For a server that takes only text. Most tokenizers make one token of each word."""
    return _generated(workload, model, [f" {word}".encode() for word in WORDS.split()], b'"%b"')


def _generated(
    workload: Workload, model: str, symbols: list[bytes], brackets: bytes
) -> Iterator[HttpRequest]:
    """Each prompt is the shared prefix, its own number in symbols, and a stretch of one pool.

    A prefix cache needs every earlier token to match, so the number defeats it. The symbols are
    of one width and begin with their separator: a prompt of any length is a slice, which takes
    no time from the streams that are being timed.
    """
    chance = random.Random(workload.seed)
    chance.shuffle(symbols)
    width, own = len(symbols[0]), workload.input_len - workload.shared_prefix
    prefix = b"".join(chance.choices(symbols, k=workload.shared_prefix))
    pool = b"".join(chance.choices(symbols, k=_POOL + own))
    opening = _body(workload, model, {"max_tokens": workload.output_len})[:-1] + b', "prompt": '

    def request(number: int) -> HttpRequest:
        digits = (number // len(symbols) ** place % len(symbols) for place in range(_HEAD))
        start = chance.randrange(_POOL) * width
        rest = b"".join(symbols[digit] for digit in digits) + pool[start : start + own * width]
        prompt = (prefix + rest[: own * width])[1:]
        return HttpRequest("/v1/completions", opening + brackets % prompt + b"}")

    return map(request, itertools.count())


def _body(workload: Workload, model: str, fields: dict[str, Any]) -> bytes:
    usual = {"temperature": 0, "stream": True, "stream_options": {"include_usage": True}}
    body = {"model": model, **usual, "ignore_eos": workload.ignore_eos, **fields}
    if not body["ignore_eos"]:  # a strict server refuses a field that is not OpenAI's
        del body["ignore_eos"]
    if not body["stream"]:
        del body["stream_options"]
    return json.dumps(body).encode()
