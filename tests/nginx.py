"""A private nginx that ends TLS on loopback."""

import shutil
import socket
import ssl
import subprocess

from tests.harness import Api, free_port, wait_until
from tests.programs import required

FORWARDING = """
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_set_header X-Forwarded-For $remote_addr;
    proxy_set_header X-Forwarded-Proto $scheme;
"""
_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        location {prefix}/ {{ proxy_pass {upstream}; proxy_redirect off; {directives} }}
    }}
}}
"""
_MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem"
    " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
)


class Nginx:
    """It strips `prefix` if `upstream` ends in a slash."""

    def __init__(self, folder, upstream, prefix="", directives=FORWARDING):
        self._program = required(shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin"), "nginx")
        self._folder, self._port = folder, free_port()
        self.url = f"https://127.0.0.1:{self._port}{prefix}"
        config = _CONFIG.format(port=self._port, prefix=prefix, upstream=upstream, directives=directives)
        (folder / "nginx.conf").write_text(config)
        subprocess.run(_MAKE_CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
        trust = ssl.create_default_context(cafile=folder / "certificate.pem")
        self.api = Api(base_url=self.url, verify=trust, timeout=150, trust_env=False)

    def _is_listening(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def __enter__(self):
        self._process = subprocess.Popen([self._program, "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"])
        wait_until(self._is_listening)
        return self

    def __exit__(self, *_):
        self.api.close()
        self._process.kill()
        self._process.wait()
