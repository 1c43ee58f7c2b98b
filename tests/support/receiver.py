"""A local stand-in for Slack and for a webhook."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict
    status: int


class Receiver:
    """Answers with each of `replies`, a status and headers, and from then on with 200."""

    def __init__(self):
        self.requests = []
        self.replies = []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, headers = receiver.replies.pop(0) if receiver.replies else (200, {})
                receiver.requests.append(Request(self.path, dict(self.headers), body, status))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def alerts(self):
        """Those that the webhook accepted."""
        accepted = (request.body for request in self.requests if request.status == 200)
        return [alert for body in accepted for alert in body.get("alerts", [])]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
