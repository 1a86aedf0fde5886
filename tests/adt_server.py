"""A loopback stand-in for ADT's download service, with the faults that real ones have."""

import hashlib
import io
import json
import threading
import time
import zipfile
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "oh=00_signedsecret"
CHUNK_BYTES = 2**16


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def sha1_of(content):
    if isinstance(content, bytes):
        return hashlib.sha1(content).hexdigest()
    return content.sha1


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps connections alive
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with self.server.lock:
            self.server.connections += 1
        with suppress(OSError):  # the client had what it wanted
            super().handle()

    def do_GET(self):
        server = self.server
        name = self.path[1:].partition("?")[0]
        fault = server.next_fault(name)
        time.sleep(server.delay_s)
        if status := server.refusals.get(name, fault if isinstance(fault, int) else None):
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.send_header("Content-Length", "0")
            self.end_headers()
            return

        start, stop = self.send_headers(len(server.files[name]))
        if fault:
            stop = (start + stop) // 2
            self.close_connection = True
        for offset in range(start, stop, CHUNK_BYTES):
            self.wfile.write(server.take(name, offset, min(offset + CHUNK_BYTES, stop)))
        if fault == "stall":
            time.sleep(1.5)

    def send_headers(self, size):
        """Returns the range to send."""
        start, stop = 0, size
        wanted = self.headers.get("Range")
        if wanted and self.server.honours_ranges:
            first, last = wanted.removeprefix("bytes=").split("-")
            start, stop = int(first), min(int(last or size) + 1, size)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(stop - start))
        self.end_headers()
        return start, stop


class AdtServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, sequences=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.faults = []  # for the first tries at every file: an HTTP status, "drop", "stall" or None
        self.refusals = {}  # file -> status
        self.damage = {}  # (file, offset) -> how many more times the 1,000 bytes there are sent as zeros
        self.honours_ranges = True
        self.delay_s = 0.0  # before each answer
        self.bytes_per_s = None  # of all connections together

        self.files = {}  # name -> bytes, or a `LongVideo`
        self.links = {}
        self.tries = Counter()
        self.sent = Counter()
        self.connections = 0
        self.lock = threading.Lock()
        self._line_free_at = 0.0
        for folder in sequences:
            files = {file.name: file.read_bytes() for file in folder.iterdir() if file.suffix in (".csv", ".json")}
            self.offer(folder.name, "main_groundtruth", zipped(files | {"2d_bounding_box.csv": b"unused"}))
            self.offer(folder.name, "main_vrs", (folder / "video.vrs").read_bytes())
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def next_fault(self, name):
        with self.lock:
            self.tries[name] += 1
            return self.faults[self.tries[name] - 1] if self.tries[name] <= len(self.faults) else None

    def take(self, name, start, stop):
        """The bytes to send, once the line has had the time to carry them."""
        chunk = bytearray(self.files[name][start:stop])
        with self.lock:
            self.sent[name] += len(chunk)
            for (file, offset), times in self.damage.items():
                if file == name and times and start <= offset < stop:
                    self.damage[file, offset] -= 1
                    damaged = slice(offset - start, offset - start + 1000)
                    chunk[damaged] = bytes(len(chunk[damaged]))
            if self.bytes_per_s:
                self._line_free_at = max(self._line_free_at, time.monotonic()) + len(chunk) / self.bytes_per_s
            wait_s = self._line_free_at - time.monotonic()
        if wait_s > 0:
            time.sleep(wait_s)
        return chunk

    def link(self, filename, content):
        self.files[filename] = content
        url = f"http://127.0.0.1:{self.server_port}/{filename}?{SECRET}"
        return {"filename": filename, "sha1sum": sha1_of(content), "download_url": url}

    def offer(self, name, group, content):
        filename = f"ADT_{name}_{'main_recording.vrs' if group == 'main_vrs' else f'{group}.zip'}"
        self.links.setdefault(name, {})[group] = self.link(filename, content) | {"file_size_bytes": len(content)}

    def write_links(self, file):
        """With no `sequence_config`, as some real links files have come."""
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"sequences": self.links}))
        return file

    def write_model_links(self, file, models):
        objects = {
            folder.name: {"3d-asset_glb": self.link(f"{folder.name}.glb", (folder / "3d-asset.glb").read_bytes())}
            for folder in models.iterdir()
        }
        file.write_text(json.dumps({"releases": {"ADT": {"objects": objects}}}))
        return file

    def __exit__(self, *arguments):
        self.shutdown()
        self.server_close()
