"""Servers on loopback: Smial's own, whose work is measured, and those that it puts load on."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from meter import Bench
from smial_client import Client

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:PORT; location / { return 200 $arg_say; } }
}
"""


@contextmanager
def running(bench: Bench, *command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command,
        cwd=bench.folder,
        env=bench.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def url_once_open(port: int) -> str:
    for _ in range(3000):
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return f"http://127.0.0.1:{port}"
        time.sleep(0.01)
    raise TimeoutError(f"nothing listens on port {port}")


@contextmanager
def nginx(bench: Bench) -> Iterator[str]:
    """It answers with the query parameter `say`."""
    port = free_port()
    bench.write("nginx.conf", [NGINX.replace("PORT", str(port))])
    with running(bench, "nginx", "-p", str(bench.folder), "-c", "nginx.conf"):
        yield url_once_open(port)


@contextmanager
def oxigraph(bench: Bench, triples: str) -> Iterator[str]:
    port = free_port()
    with running(bench, "oxigraph", "serve", "--bind", f"127.0.0.1:{port}"):
        url, kind = url_once_open(port), {"Content-Type": "application/n-triples"}
        data = (bench.folder / triples).read_bytes()
        request = urllib.request.Request(f"{url}/store?default", data, kind)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        yield f"{url}/query"


class Server:
    """`smial serve`, with the admin's client and browser."""

    def __init__(self, bench: Bench, process: int, greeting: Any) -> None:
        self.bench, self.process = bench, Path(f"/proc/{process}")
        self.url: str = greeting["url"]
        self.token = Path(greeting["home"], "token").read_text().strip()
        self.client = Client(self.url, self.token)
        self.browser = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        self.browser.addheaders = [("Accept", "text/html"), ("Origin", self.url)]
        link, code = greeting["sign_in"].split("#")
        self.browser.open(link, f"code={code}".encode()).close()

    def cpu_s(self) -> float:
        fields = (self.process / "stat").read_text().rpartition(")")[2].split()
        own_and_childrens = fields[11:15]
        return sum(map(int, own_and_childrens)) / os.sysconf("SC_CLK_TCK")

    @contextmanager
    def step(self, name: str, size: str) -> Iterator[None]:
        with self.bench.step(name, size):
            # This sets the peak of memory back to what is in use.
            (self.process / "clear_refs").write_text("5")
            start, cpu_s = time.monotonic(), self.cpu_s()
            yield
            self.bench.cost.wall_s = time.monotonic() - start
            peak = (self.process / "status").read_text().partition("VmHWM:")[2]
            self.bench.cost.add(0, self.cpu_s() - cpu_s, int(peak.split()[0]))

    def download(self, path: str) -> Iterator[bytes]:
        with self.browser.open(self.url + path, timeout=self.bench.patience_s) as reply:
            yield from iter(lambda: reply.read(1 << 20), b"")

    def lines(self, path: str) -> int:
        return sum(piece.count(b"\n") for piece in self.download(path))

    def page(self, path: str, words: str) -> None:
        assert words.encode() in b"".join(self.download(path)), f"{path}: no {words}"


@contextmanager
def serve(bench: Bench) -> Iterator[Server]:
    words = ["serve", "--listen", "127.0.0.1:0", "--json"]
    with running(bench, str(bench.program), *words) as process:
        assert process.stdout
        server = Server(bench, process.pid, json.loads(process.stdout.readline()))
        with server.client:
            yield server
