"""A proxy on loopback that plays every HTTPS host itself, and forwards nothing."""

import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer


@contextmanager
def impersonate(handler, hosts, folder):
    """Serve `hosts` with a request handler class. It yields the variables that send a client there."""
    key, certificate = folder / "stub-key.pem", folder / "stub-certificate.pem"
    names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=stub -addext"
    subprocess.run([*request.split(), names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Proxy(handler):
        def log_message(self, *_):
            pass

        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            self.close_connection = True
            with suppress(OSError), context.wrap_socket(self.connection, server_side=True) as connection:
                Proxy(connection, self.client_address, self.server)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {
                "HTTPS_PROXY": url,
                "NO_PROXY": "127.0.0.1",
                **dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(certificate)),
            }
        finally:
            server.shutdown()
