"""A real S3 server for the tests: SeaweedFS, which listens only on the loopback address and reports to nobody."""

import contextlib
import json
import os
import socket
import subprocess
import threading
import time

KEY, SECRET = "DUMMYKEYID", "dummy/secret-of-the-tests"
_PORT_FLAGS = [f"-{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class S3Server:
    def __init__(self, program, folder):
        import s3fs

        self._folder, self._process = folder, None
        user = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        ports = dict(zip(_PORT_FLAGS, _free_ports(len(_PORT_FLAGS))))
        self.port = ports["-s3.port"]
        self._command = [
            *(program, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=100", "-s3", "-s3.config=users.json"),
            *("-master.electionTimeout=200ms", "-master.heartbeatInterval=50ms"),  # It elects itself sooner.
            *("-s3.port.iceberg=0", "-s3.localSocket=s3.socket", "-filer.localSocket=filer.socket"),
            *(f"{flag}={port}" for flag, port in ports.items()),
        ]
        endpoint = f"http://127.0.0.1:{self.port}"
        self.files = s3fs.S3FileSystem(
            key=KEY, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False, skip_instance_cache=True
        )

    def start(self):
        # For 15 s after its start, it makes only one volume at a time without a wait.
        environment = {**os.environ, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        with open(self._folder / "log", "a") as log:
            self._process = subprocess.Popen(self._command, cwd=self._folder, env=environment, stdout=log, stderr=log)
        for _ in range(1200):
            assert self._process.poll() is None, (self._folder / "log").read_text()[-3000:]
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.05)
        raise TimeoutError("SeaweedFS does not listen")

    def kill(self):
        self._process.kill()
        self._process.wait()


class Relay:
    """Passes connections on to a port and counts their bytes, so that a test can act in the middle of a transfer."""

    def __init__(self, port):
        self.bytes = {"up": 0, "down": 0}
        self._port, self._lock, self._alarm = port, threading.Lock(), None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def after(self, direction, count, action):
        """Nothing passes while the action runs."""
        self._alarm = direction, self.bytes[direction] + count, action

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._connect, args=(self._listener.accept()[0],), daemon=True).start()

    def _connect(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            upwards = threading.Thread(target=self._pass, args=(client, server, "up"), daemon=True)
            upwards.start()
            self._pass(server, client, "down")
            upwards.join()

    def _pass(self, source, target, direction):
        with contextlib.suppress(OSError):
            while block := source.recv(1 << 16):
                with self._lock:
                    self.bytes[direction] += len(block)
                    if self._alarm and self._alarm[0] == direction and self.bytes[direction] >= self._alarm[1]:
                        action, self._alarm = self._alarm[2], None
                        action()
                        break
                target.sendall(block)
        for end in source, target:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def environment_for(endpoint):
    """All that a client needs. It reads none of the user's own settings, and asks no cloud for credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "FSSPEC_S3_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
