"""Starts `deltatune serve`, and steers its random model."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from functools import cache

from support import CHAT_MODEL

import deltatune

HELLO = [{"role": "user", "content": "Hello"}]
PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "minLength": 8, "maxLength": 10},
    },
    "required": ["city"],
}
FUNCTION = {"name": "weather", "parameters": PARAMETERS}


class Server:
    def __init__(self, process):
        self.process, self.banner = process, ""
        while not (found := re.search(r"listening on http://.*:(\d+)\n", self.banner)):
            line = process.stderr.readline()
            assert line, self.banner
            self.banner += line
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def ask(self, path, body=None, **headers):
        """Gives the status, the text and the headers."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read().decode(), response.headers

    def metric(self, name):
        return float(re.search(rf"^{name} (\S+)", self.ask("/metrics")[1], re.MULTILINE)[1])


@contextmanager
def serving(*options, env=None, prelude="", model=CHAT_MODEL):
    """`prelude` is Python that runs first in the server's process."""
    program = f"{prelude}\nfrom deltatune._command import main\nmain()"
    command = [
        sys.executable,
        "-c",
        program,
        "serve",
        "--model",
        model,
        "--device",
        "cpu",
        "--port",
        "0",
        *options,
    ]
    environment = os.environ | {"DELTATUNE_API_KEY": ""} | (env or {})
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@cache
def token(text):
    (only,) = deltatune.Model(CHAT_MODEL, "cpu").encode(text)
    return only


def favouring(biases):
    return {token(text): bias for text, bias in biases.items()}


def closing():
    """A bias with which the random model soon ends what a grammar lets it end."""
    return favouring({'"': 9, "}": 9, "]": 9, ",": 7, "\n": 5, "<|im_end|>": 100})
