"""Stands in for Kaggle's API and for a file host, following their documented behaviour, on loopback."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn(ThreadingHTTPServer):
    TOKEN, USERNAME, KEY, REFRESH_TOKEN = "token-4711", "someone", "key-4711", "refresh-4711"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # by path, served with ranges
        self.unaccepted = set()
        self.tells_entry = True
        self.honours_ranges = True
        self.failures = []  # (status, headers, body) for the next calls to the API
        self.cuts = []  # how many bytes each of the next downloads sends before it breaks off
        self.claimed_length = None  # in place of the true Content-Length
        self.seen = []  # (path, headers)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def offer(self, competition_id, content):
        self.files[f"/storage/{competition_id}.zip"] = content

    @property
    def downloads(self):
        return [headers for path, headers in self.seen if path.startswith("/storage/")]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.seen.append((self.path, self.headers))
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = request.get("competitionName")
        basic = base64.b64encode(f"{server.USERNAME}:{server.KEY}".encode()).decode()
        if server.failures:
            self._json(*server.failures.pop(0))
        elif self.path == "/v1/users.AccountService/GenerateAccessToken":
            is_known = request["refreshToken"] == server.REFRESH_TOKEN
            self._json(200, {}, {"token": server.TOKEN}) if is_known else self._error(401)
        elif self.headers["Authorization"] not in (f"Bearer {server.TOKEN}", f"Basic {basic}"):
            self._error(401)
        elif f"/storage/{name}.zip" not in server.files:
            self._error(404)
        elif self.path == "/v1/competitions.CompetitionApiService/GetCompetition":
            has_entered = server.tells_entry and name not in server.unaccepted
            self._json(200, {}, {"userHasEntered": True} if has_entered else {})
        elif self.path != "/v1/competitions.CompetitionApiService/DownloadDataFiles":
            self._error(404)
        elif name in server.unaccepted:
            self._error(403)
        else:
            self._send(302, {"Location": f"{server.url}/storage/{name}.zip?signature=signed-4711"}, b"")

    def do_GET(self):
        server = self.server
        server.seen.append((self.path, self.headers))
        if (content := server.files.get(self.path.partition("?")[0])) is None:
            self._error(404)
            return
        headers = {"ETag": f'"{hashlib.md5(content).hexdigest()}"'}
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        cut = server.cuts.pop(0) if server.cuts else None
        if not (asked and server.honours_ranges and self.headers["If-Range"] == headers["ETag"]):
            self._send(200, headers, content, cut)
        elif (start := int(asked[1])) >= len(content):
            self._send(416, headers, b"")
        else:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
            self._send(206, headers, content[start:], cut)

    def log_message(self, *arguments):
        pass

    def _error(self, status):
        self._json(status, {}, {"error": {"code": status, "message": "Refused."}})

    def _json(self, status, headers, body):
        self._send(status, headers | {"Content-Type": "application/json"}, json.dumps(body).encode())

    def _send(self, status, headers, content, cut=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": self.server.claimed_length or len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[:cut])
