"""A stand-in for a reverse proxy on loopback, which ends TLS and strips a path prefix."""

import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

PREFIX = "/team/flows"


@contextmanager
def tls_proxy(upstream, folder):
    """Yields its address, and a context for clients that trusts its certificate."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    command = [*request.split(), *names.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{PREFIX}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            path, headers = self.path.removeprefix(PREFIX), dict(self.headers)
            with (
                suppress(OSError, httpx.TransportError),  # either side may hang up
                client.stream(self.command, path, content=body, headers=headers) as reply,
            ):
                self.send_response_only(reply.status_code)
                for name in reply.headers.keys() - {"transfer-encoding", "connection"}:
                    self.send_header(name, reply.headers[name])
                self.end_headers()
                for chunk in reply.iter_raw():
                    self.wfile.write(chunk)

        do_POST = do_GET  # noqa: N815

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with (
        httpx.Client(base_url=upstream, timeout=120, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server,
    ):
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"https://127.0.0.1:{server.server_port}{PREFIX}/"
        yield address, ssl.create_default_context(cafile=certificate)
        server.shutdown()
