"""A loopback stand-in for ADT's download service, with the faults that real ones have."""

import hashlib
import io
import json
import threading
import time
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "oh=00_signedsecret"


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server, name = self.server, self.path[1:].partition("?")[0]
        fault = server.faults[server.tries[name]] if server.tries[name] < len(server.faults) else None
        server.tries[name] += 1
        if status := server.refusals.get(name, fault if isinstance(fault, int) else None):
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            return
        body, wanted = server.files[name], self.headers.get("Range")
        if wanted and server.honours_ranges:
            first, last = wanted.removeprefix("bytes=").split("-")
            first, last = int(first), int(last or len(body) - 1)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(body)}")
            body = body[first : last + 1]
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        body = body[: len(body) // 2] if fault else body
        server.sent[name] += len(body)
        try:
            self.wfile.write(body)
        except OSError:  # the client had what it wanted
            return
        if fault == "stall":
            time.sleep(1.5)


class AdtServer(ThreadingHTTPServer):
    def __init__(self, sequences):
        super().__init__(("127.0.0.1", 0), Handler)
        self.faults = []  # for the first tries at every file: an HTTP status, "drop" or "stall"
        self.refusals = {}  # file -> status
        self.honours_ranges = True
        self.files, self.tries, self.sent, self.links = {}, Counter(), Counter(), {}
        for folder in sequences:
            files = {file.name: file.read_bytes() for file in folder.iterdir() if file.suffix in (".csv", ".json")}
            self.offer(folder.name, "main_groundtruth", zipped(files | {"2d_bounding_box.csv": b"unused"}))
            self.offer(folder.name, "main_vrs", (folder / "video.vrs").read_bytes())
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def link(self, filename, content):
        self.files[filename] = content
        url = f"http://127.0.0.1:{self.server_port}/{filename}?{SECRET}"
        return {"filename": filename, "sha1sum": hashlib.sha1(content).hexdigest(), "download_url": url}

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
