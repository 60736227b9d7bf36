"""A real S3 server on loopback, behind a proxy that can misbehave."""

import http.client
import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY, SECRET = "AKIAFACTORYTEST", "the-secret-that-no-file-may-hold"


def free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


class SeaweedFS:
    bucket = "factory"

    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError

        user = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        (self.folder / "users.json").write_text(json.dumps({"identities": [user]}))
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        options = {**ports, "dir": self.folder, "s3.config": self.folder / "users.json", "s3.port.iceberg": 0}
        options |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.ip.bind": "127.0.0.1"}
        options |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 1024, "volume.max": 100}
        with (self.folder / "log").open("w") as log:
            command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        self.port = ports["s3.port"]
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
        )

        def takes_writes():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(BotoCoreError, ClientError):
                self.client.create_bucket(Bucket=self.bucket)
            with suppress(BotoCoreError, ClientError):
                return self.client.put_object(Bucket=self.bucket, Key="ready", Body=bytes(10_000))
            return False

        wait_for(takes_writes)
        return self

    def __exit__(self, *error):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def read(self, url):
        """As a stranger would, past the proxy. None if there is no such object."""
        with suppress(self.client.exceptions.NoSuchKey):
            return self.client.get_object(Bucket=self.bucket, Key=str(url).split("/", 3)[3])["Body"].read()
        return None


class Store(SeaweedFS):
    """`fault(method, path)` may wait, and may return an HTTP status, or one of these:

    "drop": hang up at once; "lose": hang up once the store has acted; "cut": in the middle of the answer;
    "unconditional": pass the request on without its condition.
    """

    fault = None

    def __init__(self, folder, settings):
        super().__init__(folder)
        self.settings, self.requests = settings, []

    def __enter__(self):
        super().__enter__()
        self.proxy = ThreadingHTTPServer(("127.0.0.1", 0), _Proxy)
        self.proxy.store, self.proxy.handle_error = self, lambda *request: None
        threading.Thread(target=self.proxy.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{self.proxy.server_port}"
        (self.settings / "config").write_text(f"[default]\nregion = us-east-1\nendpoint_url = {endpoint}\n")
        (self.settings / "credentials").write_text(
            f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
        )
        return self

    def __exit__(self, *error):
        self.proxy.shutdown()
        super().__exit__()


class _Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        store, body = self.server.store, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        store.requests.append((self.command, self.path))
        fault = store.fault and store.fault(self.command, self.path)
        self.close_connection = fault in ("drop", "lose", "cut")
        if fault == "drop":
            return
        if isinstance(fault, int):
            text = b"<Error><Code>%b</Code></Error>" % (b"SlowDown" if fault == 503 else b"Failed")
            status, headers = fault, [("Content-Length", len(text))]
        elif fault == "unconditional":  # the condition is signed, so the request is made afresh
            store.client.put_object(Bucket=store.bucket, Key=self.path.split("/", 2)[2], Body=body)
            status, headers, text = 200, [("Content-Length", 0)], b""
        else:
            status, headers, text = self._ask(store.port, body)
        if fault != "lose":
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(
                b"" if self.command == "HEAD" else text[: len(text) // 2 if fault == "cut" else None]
            )

    def _ask(self, port, body):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(
            self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"}
        )
        answer = connection.getresponse()
        text, headers = answer.read(), dict(answer.getheaders())
        connection.close()
        if headers.pop("Transfer-Encoding", None):
            headers["Content-Length"] = len(text)
        return answer.status, headers.items(), text

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
