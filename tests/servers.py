"""HTTP servers that stand in for a user's verifier and webhook, and keep what they were sent."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def answering(respond):
    """`respond(path, body)` gives a status, a body and perhaps headers. Yields a URL and a log."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            requests.append((self.path, self.headers, body))
            status, answer, *headers = respond(self.path, body)
            data = json.dumps(answer).encode()
            self.send_response(status)
            for name, value in [("Content-Length", len(data)), *headers]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def completion(text, **logprobs):
    top = [{"token": token, "logprob": value} for token, value in logprobs.items()]
    content = [{"token": text, "logprob": 0, "top_logprobs": top}]
    return {"choices": [{"message": {"content": text}, "logprobs": top and {"content": content}}]}


def chat_server(reply):
    """`reply(question)` gives a completion."""

    def respond(path, body):
        if path == "/v1/models":
            return 200, {"data": [{"id": "a-model"}]}
        return 200, reply(body["messages"][0]["content"][-1]["text"])

    return answering(respond)


def chats(requests):
    return [body for path, _, body in requests if path.endswith("/chat/completions")]
