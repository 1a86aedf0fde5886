"""Run every timed benchmark, or the named ones: `python -m benchmarks [PART ...]`. Each prints Markdown tables."""

import subprocess
import sys
import time

PARTS = [  # modules of this package
    "chain",
    "gpu",
    "models",
    "encoder",
    "steps",
    "tricks",
    "cafe",
    "commands",
    "growth",
    "inspect_scale",
    "compare",
    "long_paths",
    "long_table",
    "storage",
    "gaze",
    "frames",
    "metrics",
    "live",
    "horizon",
    "download",
]


def main() -> None:
    chosen = sys.argv[1:] or PARTS
    if not set(chosen) <= set(PARTS):
        sys.exit(f"{__doc__}\nThe parts are: {', '.join(PARTS)}.")
    failed = []
    for part in chosen:
        print(f"\n## {part}\n", flush=True)
        start = time.perf_counter()
        if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"]).returncode:
            failed.append(part)
        print(f"\n({time.perf_counter() - start:.0f} s)", flush=True)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
