"""Frames by byte ranges, on a slow line: `python -m benchmarks.download [SEQUENCES]`.

A loopback server holds each request for 40 ms and all of them to 100 Mbit/s. It serves sequences of 120 s, made from
the real sample in SCANPATH3D_REAL_DATA, with seven fixations a second. The time is that of the whole `frames` stage.
"""

import sys
import time

from benchmarks.inputs import real_data, scratch_folder, settings_file
from tests.adt_server import AdtServer
from tests.helpers import TO_WINDOWS, build
from tests.long_sequence import LongVideo, offer_long_sequences

SECONDS = 120
DELAY_S = 0.04
LINE_MBIT_S = 100


def main(count: int = 3) -> None:
    if (sample := real_data("adt-sample/Apartment_sample_M1292")) is None:
        print("Skipped: SCANPATH3D_REAL_DATA has no adt-sample.")
        return
    names = [f"Apartment_release_work_seq{number:03}_M1292" for number in range(count)]
    video = LongVideo(sample, SECONDS)
    with scratch_folder() as scratch, AdtServer() as server:
        offer_long_sequences(server, sample, names, video)
        links = server.write_links(scratch / "links.json")
        file = settings_file(scratch, source={"links": links}, features={"always": True})
        server.delay_s = DELAY_S
        server.bytes_per_s = LINE_MBIT_S * 1e6 / 8
        build(file, TO_WINDOWS[:3])

        sent_before = server.sent.total()
        requests_before = server.tries.total()
        connections_before = server.connections
        start = time.perf_counter()
        build(file, ["frames"])
        seconds = time.perf_counter() - start

    mbit_s = (server.sent.total() - sent_before) * 8 / 1e6 / seconds
    video_bytes = sum(sent for name, sent in server.sent.items() if name.endswith(".vrs"))
    print(f"{count} videos of {len(video) / 1e9:.2f} GB; {video_bytes / count / len(video):.1%} of their bytes served")
    print(f"{server.tries.total() - requests_before} requests on {server.connections - connections_before} connections")
    print(f"{seconds:.1f} s at {mbit_s:.1f} Mbit/s, {mbit_s / LINE_MBIT_S:.0%} of the line (target: 70%)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
