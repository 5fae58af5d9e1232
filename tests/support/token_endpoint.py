"""An OAuth token endpoint on loopback, behind TLS."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.secured_cluster import Identity


class TokenEndpoint(HTTPServer):
    """A context manager. `asked` holds each request's Authorization header and form; `status` is what it answers."""

    def __init__(self, token, authority, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token, self.status, self.asked = token, 200, []
        self.url, self.ca_file = f"https://127.0.0.1:{self.server_port}/token", folder / "token-ca.pem"
        self.ca_file.write_text(authority.certificate_pem)
        identity, tls = Identity("token endpoint", authority), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (folder / "token-endpoint.pem").write_text(identity.key_pem() + identity.certificate_pem)
        tls.load_cert_chain(folder / "token-endpoint.pem")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.asked.append((self.headers["Authorization"], form))
        body = json.dumps({"access_token": self.server.token}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
