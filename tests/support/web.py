"""A web server on loopback that records what it is sent."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    body: str


class Server(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests = []
        self.statuses = []
        """The statuses of the next answers, used up in order. After them comes `status`."""
        self.status = 200
        self.headers = {}
        self.reply = "OK"
        self.hang = False
        """While true, a request is recorded and then left waiting."""
        self.drip = False
        """While true, an answer comes a byte at a time and never ends."""
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        web = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status = web.statuses.pop(0) if web.statuses else web.status
        web.requests.append(Request(self.command, self.path, body))
        while web.hang:
            if web.closing.wait(0.02):
                return
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in web.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(web.reply.encode())
            while web.drip and not web.closing.wait(0.1):
                self.wfile.write(b" ")

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *arguments):
        pass


@contextmanager
def server(port=0):
    with Server(port) as web:
        thread = threading.Thread(target=web.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield web
        finally:
            web.closing.set()
            web.shutdown()
            thread.join()
