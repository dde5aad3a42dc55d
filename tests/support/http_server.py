"""A minimal HTTP server that simulates a chat tool or an OAuth provider."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def serve_post_requests(handle_request):
    """Run a server and yield its URL. `handle_request(body)` returns a status code and a JSON value."""

    class PostHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, value = handle_request(self.rfile.read(int(self.headers["Content-Length"])).decode())
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), PostHandler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
