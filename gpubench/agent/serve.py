"""The agent's end of the pipe: answers requests in order, and exits when the laptop is gone."""

import os
import select
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Callable, NoReturn

from gpubench.agent import entry_points
from gpubench.agent.context import Context
from gpubench.contract import codec, frames
from gpubench.contract.errors import problem_of

_HUNG_UP = 129


class _Link:
    """Standard input and output, moved aside so that no child and no `print` can touch them."""

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._writing = threading.Lock()

    def read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            heard = select.select([self._in], [], [], frames.SILENCE_S)[0]
            chunk = os.read(self._in, min(size - len(data), 1 << 20)) if heard else b""
            if not chunk:
                _leave()
            data += chunk
        return bytes(data)

    def write(self, data: bytes) -> None:
        with self._writing:
            try:
                frames.write_all(self._out, data)
            except OSError:
                _leave()

    def emit(self, event: object) -> None:
        blobs: list[bytes] = []
        self.write(frames.pack(codec.encode_event(event, blobs), blobs))


def _leave() -> NoReturn:
    """Every change is published by a rename, so the agent may stop at any moment.

    Exiting frees its locks and closes its pipe to an attached job, which ends that job. After
    any status but a signal's, the shell would take it for an agent that could not start.
    """
    os._exit(_HUNG_UP)


def serve(expect_job: bool = False) -> NoReturn:
    link = _Link()
    link.write(frames.READY)
    if expect_job:
        with suppress(Exception):  # only a head start
            entry_points.named("gpubench.agent.jobs.standby:expect_job")()
    context = Context(link.emit)
    requests: SimpleQueue[tuple[dict[str, Any], list[bytes]]] = SimpleQueue()

    def listen() -> None:
        while True:
            header, blobs = frames.unpack(link.read)
            if "cancel" in header:
                context.cancelled.set()
            else:
                context.cancelled.clear()
                requests.put((header, blobs))

    def beat() -> None:
        while True:
            time.sleep(frames.HEARTBEAT_S)
            link.write(frames.HEARTBEAT)

    def work() -> None:
        while True:
            header, blobs = requests.get()
            answer = _answer(context, header, blobs)
            if header["answer"]:
                link.write(answer)

    for loop in (listen, beat):
        threading.Thread(target=_vital, args=[loop], daemon=True).start()
    _vital(work)


def _vital(loop: Callable[[], None]) -> NoReturn:
    """An agent that had lost one of its loops would keep the laptop waiting, and its job alive."""
    try:
        loop()
    except BaseException as error:
        with suppress(OSError):
            os.write(2, f"the agent ended: {error!a}\n".encode())
    _leave()


def _answer(context: Context, header: dict[str, Any], blobs: list[bytes]) -> bytes:
    try:
        handler = entry_points.handler(header["call"])
        request = codec.decode(entry_points.signature(handler)[0], header["request"], blobs)
        reply_blobs: list[bytes] = []
        reply = codec.encode(handler(context, request), reply_blobs)
        return frames.pack({"reply": reply}, reply_blobs)
    except Exception as error:
        return frames.pack({"problem": codec.encode(problem_of(error))})
