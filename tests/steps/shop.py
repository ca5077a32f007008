"""A small web shop for smoke tests to drive: `python shop.py --port N`. The password is $SHOP_PASSWORD."""

import argparse
import html
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SIGN_IN = """<title>Sign in</title><h1>Sign in</h1>
<form method="post" action="/sign-in">
  <input id="user" name="user"> <input id="password" name="password" type="password">
  <select id="size" name="size"><option value="s">Small</option><option value="l">Large</option></select>
  <button>Sign in</button>
</form>"""
CART = """<title>Your cart</title><h1>Hello, {user}</h1><p>Size {size}</p>
<button id="pay" onclick="this.hidden = true; setTimeout(() => receipt.hidden = false, 100)">Pay</button>
<p id="receipt" hidden>Thank you</p>"""


class Shop(BaseHTTPRequestHandler):
    def answer(self, status, body="", **headers):
        is_json = not isinstance(body, str)
        content = (json.dumps(body) if is_json else body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if is_json else "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    def handle_any(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        password = os.environ.get("SHOP_PASSWORD", "open sesame")
        if url.path == "/":
            self.answer(200, SIGN_IN)
        elif url.path == "/session":
            given = json.loads(body)
            ok = given.get("password") == password
            self.answer(200 if ok else 401, {"ok": ok, "user": {"name": given.get("user"), "visits": 1}})
        elif url.path == "/sign-in":
            form = dict(parse_qsl(body))
            if form.get("password") == password:
                self.answer(303, Location=f"/cart?size={form['size']}", Set_Cookie=f"user={form['user']}")
            else:
                self.answer(401, "<title>Sign in</title>Wrong password")
        elif url.path == "/cart":
            user = self.headers.get("Cookie", "").removeprefix("user=")
            page = CART.format(user=html.escape(user), size=html.escape(query.get("size", "")))
            self.answer(200, page) if user else self.answer(302, Location="/")
        elif url.path.startswith("/echo"):
            seen = {"method": self.command, "path": url.path, "query": query, "body": body}
            self.answer(200, {**seen, "token": self.headers.get("X-Token")})
        elif url.path == "/crash":
            os._exit(7)
        else:
            self.answer(404, "No such page")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    with ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Shop) as server:
        print("The shop is open", flush=True)
        server.serve_forever()
