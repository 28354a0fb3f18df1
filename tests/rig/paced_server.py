"""An OpenAI-compatible server that streams at a set pace, and misbehaves when asked to.

It is one file on the standard library, so that a test can put it in a project and launch it.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import re
import socket
import ssl
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

SO_TIMESTAMPNS = 35
FAULTS = ("500", "in-stream", "abort", "cut", "unfinished", "hang", "garbage", "whole")
MISTAKES = ("value", "foreign", "malformed", "loop")
CODE = r"[A-Z]{3}-\d{6}"


def parse_options():
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--port", type=int, required=True)
    add("--ttft-ms", type=float, default=0)
    add("--tpot-ms", type=float, default=0)
    add("--tokens-per-chunk", type=int, default=1)
    add("--fault", choices=FAULTS)
    add("--every", type=int, default=1, help="the fault hits every so many requests")
    add("--dies", default="never", help="`loading`, or after so many requests")
    add("--corrupt", choices=("never", "always", "under-load"), default="never")
    add("--api-key", default=os.environ.get("PACED_KEY"))
    add("--text-only", action="store_true")
    add("--vocabulary", type=int, help="as SGLang, it tells that only by tokenizing")
    add("--no-tokenizer", action="store_true")
    add("--no-usage", action="store_true")
    add("--certificate", help="with its key, for TLS")
    add("--trace", help="what /stop_profile writes, for each of two ranks")
    add("--trace-mode", type=int, default=0o644, help="of those files")
    add("--profiler-config", type=json.loads, default={})
    add("--user", type=int, help="root becomes this user before it listens")
    add("--engine", default="nobody", help="who owns its model, as /v1/models tells")
    add("--blank", type=int, default=0, help="so many first tokens have no text")
    add("--wrong", type=float, default=0, help="the share of sessions that go wrong amid others")
    add("--weak", type=float, default=0, help="the share that go wrong even alone")
    add("--mistakes", default=",".join(MISTAKES), help="how, one after the other")
    add("--piece", type=int, default=4, help="characters of a call's arguments in each chunk")
    add("--seed", default="0")
    add("--journal", help="gets a JSON line for each request")
    return parser.parse_known_args()[0]


def chunk(payload):
    data = f"data: {payload if isinstance(payload, str) else json.dumps(payload)}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(data), data)


class ToolCaller:
    """A model that reads the built-in conversation, and answers in SGLang's chunks."""

    def __init__(self, options):
        self.options = options
        self.mistakes = itertools.cycle(options.mistakes.split(","))
        self.codes = []

    def reply(self, messages, crowded):
        """Its deltas, and the reason for their end."""
        asked = [each["content"] for each in messages if each["role"] == "user"]
        known = " ".join(each["content"] for each in messages if each["role"] != "assistant")
        thing = re.fullmatch(r"Report the (.*) code\.", asked[-1])[1]
        code = "".join(re.findall(rf"{thing} code\W+(?:is )?({CODE})", known)[:1])
        other = next((each for each in self.codes if each not in known), "")
        self.codes.append(code)
        luck = random.Random(self.options.seed + messages[0]["content"])
        doomed = luck.random() < self.options.weak
        doomed |= luck.random() < self.options.wrong and crowded
        mistake = next(self.mistakes) if doomed and len(asked) == 2 else ""
        if mistake == "loop":
            return [{"content": " the the"}] * 20, "length"
        value = {"value": code[:-1] + "x", "foreign": other}.get(mistake, code)
        arguments = json.dumps({"code": value})[: -2 if mistake == "malformed" else None]
        size = self.options.piece
        pieces = [(None, None, arguments[at : at + size]) for at in range(0, len(arguments), size)]
        opening = (f"call_{os.urandom(12).hex()}", "report_code", "")
        return [call_delta(*piece) for piece in (opening, *pieces)], "tool_calls"


def call_delta(call_id, name, arguments):
    call = {"id": call_id, "index": 0, "type": "function"}
    call["function"] = {"name": name, "arguments": arguments}
    return {"role": None, "content": None, "reasoning_content": None, "tool_calls": [call]}


def is_refused(messages):
    """SGLang parses the arguments of each call in a history."""
    try:
        for call in (call for each in messages for call in each.get("tool_calls", ())):
            json.loads(call["function"]["arguments"])
    except ValueError:
        return True
    return False


class Server:
    def __init__(self, options):
        self.options = options
        self.numbers = itertools.count(1)
        self.streaming = set()
        self.trace = options.trace and Path(options.trace).read_bytes()
        self.trace_folder = self.next_folder = None
        self.trace_mode = options.trace_mode
        self._journal = os.open(
            options.journal or os.devnull, os.O_WRONLY | os.O_CREAT | os.O_APPEND
        )
        self._chunks = {}
        self.caller = ToolCaller(options)
        self.latest_session = None

    def note(self, **fields):
        os.write(self._journal, json.dumps(fields).encode() + b"\n")

    def text_chunk(self, text, chat):
        if (text, chat) not in self._chunks:
            said = {"delta": {"content": text}} if chat else {"text": text}
            choice = {"index": 0, **said, "logprobs": None, "finish_reason": None}
            head = {"id": "0" * 32, "object": "text_completion", "created": 1, "model": "paced"}
            self._chunks[text, chat] = chunk({**head, "choices": [choice], "usage": None})
        return self._chunks[text, chat]

    def profile(self, path, body):
        """As SGLang's, with the folder of vLLM's if it was launched with one. Returns a status."""
        self.note(path=path, body=body)
        if path == "/start_profile":
            if self.trace_folder:
                return 500 if body.get("start_step") else 200
            launched_with = self.options.profiler_config.get("torch_profiler_dir")
            self.next_folder = Path(launched_with or body["output_dir"])
            if body.get("start_step", 1) != 1:
                self.next_folder = None
            if "start_step" not in body:
                self.take_step()
            return 200
        if not self.trace_folder:
            return 500
        try:
            self.trace_folder.mkdir(parents=True, exist_ok=True)
            for rank in range(2):
                name = f"{time.time()}-TP-{rank}.trace.json.gz"
                (self.trace_folder / name).write_bytes(self.trace)
                (self.trace_folder / name).chmod(self.trace_mode)
        except OSError as error:
            die(repr(error))
        self.trace_folder = None
        return 200

    def take_step(self):
        self.trace_folder, self.next_folder = self.trace_folder or self.next_folder, None


class Connection(asyncio.Protocol):
    def __init__(self, server):
        self.server, self.options, self.received = server, server.options, b""
        self.loop = asyncio.get_running_loop()

    def connection_made(self, transport):
        self.transport, self.arrived = transport, None
        if not self.options.certificate:
            transport.pause_reading()
            peeker = transport.get_extra_info("socket").dup()
            self.loop.add_reader(peeker, self.note_arrival, peeker)

    def note_arrival(self, peeker):
        """By the kernel's stamp: in a burst, a request waits a while before it is read."""
        self.loop.remove_reader(peeker)
        with peeker, suppress(ConnectionError):
            for _, _, stamp in peeker.recvmsg(1, 64, socket.MSG_PEEK)[1]:
                seconds, nanoseconds = struct.unpack("ll", stamp)
                self.arrived = self.loop.time() - (time.time() - seconds - nanoseconds / 1e9)
        self.transport.resume_reading()

    def connection_lost(self, error):
        self.server.streaming.discard(self)

    def data_received(self, data):
        self.received += data
        head, found, body = self.received.partition(b"\r\n\r\n")
        first, *lines = head.decode().split("\r\n")
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        if found and len(body) >= int(headers.get("content-length", 0)):
            self.route(first.split()[1], headers, json.loads(body or "{}"))

    def route(self, path, headers, body):
        key = self.options.api_key
        if path == "/health":
            self.answer(200, {})
        elif key and headers.get("authorization") != f"Bearer {key}":
            self.answer(401, {"error": f"Unauthorized: {headers.get('authorization')}"})
        elif path == "/v1/models":
            owner = "sglang" if self.options.vocabulary else self.options.engine
            self.answer(200, {"data": [{"id": "paced", "owned_by": owner}]})
        elif path == "/v1/tokenize" and not self.options.no_tokenizer:
            self.answer(200, {"tokens": [3, (self.options.vocabulary or 50_000) - 1]})
        elif path.endswith("_profile") and self.options.trace:
            self.answer(self.server.profile(path, body), {})
        elif not path.endswith("/completions"):
            self.answer(404, {"detail": "Not Found"})
        elif self.options.text_only and isinstance(body.get("prompt"), list):
            self.answer(400, {"error": {"message": "prompt must be a string"}})
        elif is_refused(body.get("messages", ())):
            self.answer(400, {"object": "error", "message": "unexpected end of data"})
        else:
            self.begin(path, body)

    def answer(self, status, document):
        body = json.dumps(document).encode()
        self.transport.write(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n" % (status, len(body)))
        self.transport.write(body)
        self.transport.close()

    def begin(self, path, body):
        options, number = self.options, next(self.server.numbers)
        if options.dies == str(number):
            die("RuntimeError: CUDA error: an illegal memory access was encountered")
        self.fault = options.fault if number % options.every == 0 else None
        if self.fault == "500":
            return self.answer(500, {"object": "error", "message": "the scheduler is gone"})
        if self.fault == "whole":
            return self.answer(200, {"choices": [{"text": "all at once"}]})
        self.path, self.body, self.chat, self.sent = path, body, "messages" in body, 0
        self.arrived = self.arrived or self.loop.time()
        self.server.take_step()
        self.server.streaming.add(self)
        self.crowd = len(self.server.streaming)
        self.transport.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        if self.chat:
            self.transport.write(chunk({"choices": [{"delta": {"role": "assistant"}}]}))
        return self.schedule()

    def schedule(self):
        due_ms = self.options.ttft_ms + self.sent * self.options.tpot_ms
        self.loop.call_at(self.arrived + due_ms / 1e3, self.step)

    def step(self):
        if self.transport.is_closing():
            return None
        options, wanted = self.options, self.body["max_tokens"]
        if self.fault and self.sent >= 2:
            return self.misbehave()
        if not self.sent:
            self.first = self.loop.time()
        if "report_code" in str(self.body.get("tools")):
            return self.call_tool()
        count = min(options.tokens_per_chunk if self.sent else 1, wanted - self.sent)
        crowded = (
            options.corrupt == "under-load" and max(self.crowd, len(self.server.streaming)) > 1
        )
        corrupt = self.sent >= 5 and (options.corrupt == "always" or crowded)
        text = "" if self.sent < options.blank else "!" if corrupt else " la"
        self.transport.write(self.server.text_chunk(text * count, self.chat))
        self.sent += count
        return self.schedule() if self.sent < wanted else self.finish()

    def call_tool(self):
        messages = self.body["messages"]
        crowded = self.crowd > 1 or self.server.latest_session != messages[0]
        self.server.latest_session = messages[0]
        deltas, reason = self.server.caller.reply(messages, crowded)
        for delta in deltas:
            self.transport.write(chunk({"choices": [{"index": 0, "delta": delta}]}))
        self.sent = len(deltas)
        self.finish(reason)

    def misbehave(self):
        endings = {
            "in-stream": chunk({"error": {"message": "out of KV cache"}}) + chunk("[DONE]"),
            "abort": chunk({"choices": [{"finish_reason": "abort"}]}) + chunk("[DONE]"),
            "cut": b"40\r\ndata: {",
            "unfinished": b"0\r\n\r\n",
            "garbage": chunk("<html>"),
        }
        if self.fault != "hang":
            self.transport.write(endings[self.fault])
            self.transport.close()

    def finish(self, reason="length"):
        prompt = self.body.get("prompt") or json.dumps(self.body["messages"])
        length = len(prompt.split() if isinstance(prompt, str) else prompt)
        usage = {"prompt_tokens": length, "completion_tokens": self.sent}
        ending = chunk({"choices": [{"text": "", "finish_reason": reason}]})
        ending += b"" if self.options.no_usage else chunk({"choices": [], "usage": usage})
        times = {"arrived": self.arrived, "first": self.first, "last": self.loop.time()}
        self.server.streaming.discard(self)
        self.server.note(path=self.path, body=self.body, crowd=self.crowd, **times)
        self.transport.write(ending + chunk("[DONE]") + b"0\r\n\r\n")
        self.transport.close()


def die(last_words):
    print(
        f'Traceback (most recent call last):\n  File "model.py", line 1\n{last_words}', flush=True
    )
    os._exit(1)


async def serve(options):
    print(f"starting with api_key={options.api_key}", flush=True)
    if options.dies == "loading":
        die("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")
    tls, server = None, Server(options)
    if options.certificate:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(options.certificate)
    if options.user:
        os.setgroups([])
        os.setgid(options.user)
        os.setuid(options.user)
    listener = await asyncio.get_running_loop().create_server(
        lambda: Connection(server), "127.0.0.1", options.port, backlog=4096, ssl=tls
    )
    listener.sockets[0].setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    print("listening", flush=True)
    await listener.serve_forever()


_ports_given = set()


def free_port():
    """Below the ports that the kernel hands out by itself, so that it is still free later.

    Each of pytest's workers has ports of its own, and gives none out twice.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    ports = range(10_000 + worker, 30_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
    while True:
        port = ports[int.from_bytes(os.urandom(2), "big") % len(ports)]
        if port not in _ports_given:
            _ports_given.add(port)
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                return port


def requests_in(journal):
    """The requests served so far. One that is being noted just now is left out."""
    *whole, _ = journal.read_text().split("\n")
    return [json.loads(line) for line in whole]


class Running:
    """For tests: the server as a process of theirs, with options as keywords."""

    def __init__(self, folder, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.journal = folder / f"requests-{self.port}.jsonl"
        command = [sys.executable, "-IS", __file__]
        for name, value in {"port": self.port, "journal": self.journal, **options}.items():
            command += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert "listening\n" in self.process.stdout

    def requests(self):
        return requests_in(self.journal)

    def close(self):
        with self.process:
            self.process.kill()


if __name__ == "__main__":
    asyncio.run(serve(parse_options()))
