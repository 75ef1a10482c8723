"""As much of the Hugging Face hub's HTTP interface as downloading needs."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


class MockHub(ThreadingHTTPServer):
    """`repositories` has the bytes of each one's files."""

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories = repositories
        self.downloads = []
        self.address = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        found = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(tree|revision|resolve)/[^/]+/?(.*))?", path)
        if not found or found[1] not in self.server.repositories:
            return self.answer(b"", 404, {"X-Error-Code": "RepoNotFound"})
        repository, verb, name = found.groups()
        files = self.server.repositories[repository]
        if verb == "tree":
            tree = [
                {"type": "file", "path": n, "size": len(files[n]), "oid": digest(files[n])} for n in files
            ]
            return self.answer(json.dumps(tree).encode())
        if verb != "resolve":
            info = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            return self.answer(json.dumps(info).encode())
        if self.command == "GET":
            self.server.downloads.append(name)
        return self.answer(files[name], 200, {"ETag": f'"{digest(files[name])}"', "X-Repo-Commit": COMMIT})

    do_HEAD = do_GET

    def answer(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def digest(content):
    return hashlib.sha1(content).hexdigest()
