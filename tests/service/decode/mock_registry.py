"""A Schema Registry on loopback, with as much of the REST API as Confluent's serializer and our client use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class MockRegistry:
    def __init__(self, login=None, tls=None, guids=True):
        """Without `guids` it answers that route as Karapace does."""
        self.guids = guids
        self.headers = {}  # of the last request
        self.login = login
        self.outage = None  # an HTTP status to answer everything with
        self.requests = []
        self._entries = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, schema, subject="records-value", **more):
        """Returns the frame that goes before a record."""
        return self.register_text(json.dumps(schema), subject, **more)

    def register_text(self, text, subject="records-value", **more):
        return b"\x00" + self._add(subject, {"schema": text, **more})["id"].to_bytes(4)

    def _add(self, subject, body):
        number, version = len(self._entries) + 1, 1 + sum(e["subject"] == subject for e in self._entries)
        guid = str(uuid.uuid5(uuid.NAMESPACE_OID, str(number)))
        self._entries.append({"id": number, **body, "guid": guid, "subject": subject, "version": version})
        return self._entries[-1]

    def answer(self, method, path, authorization, body):
        self.requests.append((method, path))
        if self.outage:
            return self.outage, {"error_code": 50001, "message": "Error in the backend data store"}
        if self.login and authorization != "Basic " + base64.b64encode(self.login.encode()).decode():
            return 401, {"error_code": 401, "message": "Unauthorized"}
        match method, [unquote(part) for part in urlsplit(path).path.split("/")[1:]]:
            case "POST", ["subjects", subject, "versions"]:
                return 200, self._add(subject, json.loads(body))
            case "POST", ["subjects", subject]:
                found, code = [e for e in self._entries if e["subject"] == subject], 40401
            case "GET", ["schemas", "guids", _] if not self.guids:
                return 404, {"detail": "Not Found"}
            case "GET", ["schemas", "ids" | "guids" as kind, wanted]:
                # A subject such as ":.team:orders-value" is in a context, which has ids of its own.
                subject = dict(parse_qsl(urlsplit(path).query)).get("subject")
                listed = [e for e in self._entries if subject in (None, e["subject"].rpartition(":")[2])]
                found, code = [e for e in listed if str(e[kind[:-1]]) == wanted], 40403
            case "GET", ["subjects", subject, "versions", version]:
                found = [e for e in self._entries if (e["subject"], str(e["version"])) == (subject, version)]
                code = 40401
            case _:
                found, code = [], 404
        return (200, found[0]) if found else (404, {"error_code": code, "message": "Not found"})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.registry.headers = self.headers
        status, reply = self.server.registry.answer(self.command, self.path, self.headers["Authorization"], body)
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
