"""The real SGLang on a CPU, as a project's server `sglang`. See scripts/engines.sh."""

import json
import os
import signal
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from tests.rig.paced_server import free_port
from tests.rig.waiting import wait_until

PATIENCE_S = 600


class Sglang:
    """It has an API key, and runs below a script that passes no signal on."""

    key = "open-sesame"

    def __init__(self, project, installed):
        self.project, self.server = project, None
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        project.env["KEY"] = self.key
        self.python = python = installed / "venv/bin/python"
        self.env = {
            "LD_LIBRARY_PATH": str(installed / "driver"),
            "SGLANG_USE_CPU_ENGINE": "1",
            "OMP_NUM_THREADS": "1",
            "SGLANG_HOST_IP": "127.0.0.1",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        project.write("serve.sh", f'#!/bin/bash\n{python} -m sglang.launch_server "$@"\nexit $?\n')
        recipe = {
            "engine": "sglang",
            "script": "serve.sh",
            "port": port,
            "gpus": [],
            "grace": f"{PATIENCE_S}s",
            "args": {
                "model-path": str(installed / "model"),
                "port": port,
                "api-key": {"from_env": "KEY"},
                "device": "cpu",
                "attention-backend": "torch_native",
                "sampling-backend": "pytorch",
                "grammar-backend": "none",
                "disable-overlap-schedule": True,
                "max-total-tokens": 8192,
                "mem-fraction-static": 0.5,
                "context-length": 2048,
                "enable-metrics": True,
            },
            "env": self.env,
        }
        project.write("recipes/sglang.yaml", yaml.safe_dump(recipe, sort_keys=False))

    @property
    def log(self):
        return Path(self.server["folder"], "server.log")

    def ensure_running(self):
        if not self.pids("sglang::scheduler"):
            self.server = self.project.json("launch", "sglang", "--replace")["server"]

    def listed(self):
        return self.project.json("ps")["servers"][-1]

    def pids(self, words):
        return [pid for pid, command in self.project.processes().items() if words in command]

    def await_log(self, text):
        wait_until(lambda: text in self.log.read_text(), f"{text!r} in its log", PATIENCE_S)

    def await_end(self):
        wait_until(lambda: not self.pids("servers.supervisor"), "its end", PATIENCE_S)

    def post(self, path, **fields):
        """The open response. A stream's request stays in flight until that is read or closed."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, json.dumps(fields).encode(), headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(request, timeout=PATIENCE_S)

    def generate(self, tokens):
        """Returns once the first token has come."""
        sampling = {"max_new_tokens": tokens, "ignore_eos": True}
        stream = self.post("/generate", text="Once", sampling_params=sampling, stream=True)
        stream.readline()
        return stream

    @contextmanager
    def scheduler_stopped(self):
        (scheduler,) = self.pids("sglang::scheduler")
        os.kill(scheduler, signal.SIGSTOP)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.kill(scheduler, signal.SIGCONT)
