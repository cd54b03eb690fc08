"""A stand-in for the Hugging Face Hub, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = {}  # By id: its files' contents by name, or the status and headers that refuse it.
        self.lists = True
        self.missing = (404, {"X-Error-Code": "EntryNotFound"})
        self.downloads = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def answer(self, method, path):
        tree = re.fullmatch(r"/api/models/(.+)/tree/\w+", path)
        file = re.fullmatch(r"/(.+)/resolve/\w+/(.+)", path)
        files = self.models.get((tree or file)[1], (403, {})) if tree or file else (404, {})
        if isinstance(files, tuple):
            return *files, b""
        if tree:
            entries = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
            return (200, {}, json.dumps(entries).encode()) if self.lists else (404, {}, b"")
        if file[2] not in files:
            return *self.missing, b""
        if method == "GET":
            self.downloads.append(file[2])
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        etag = hashlib.sha1(files[file[2]]).hexdigest()
        return 200, {"X-Repo-Commit": commit, "ETag": etag}, files[file[2]]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.answer(self.command, self.path.partition("?")[0])
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
