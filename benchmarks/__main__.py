"""Runs benchmark topics, each in a process of its own, and prints their Markdown tables."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import ffld2

FOLDER = Path(__file__).parent


def main():
    known = sorted(
        path.stem
        for path in FOLDER.glob("[!_]*.py")
        if '\nif __name__ == "__main__":' in path.read_text(encoding="utf-8")
    )
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--ffld2", type=Path, help="a program to compare with; see benchmarks/ffld2.py")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(known):
        parser.error(f"no topic {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if options.ffld2:
        os.environ[ffld2.VARIABLE] = str(options.ffld2.resolve())

    failed = []
    for topic in options.topics or known:
        print(f"\n## {topic}\n", flush=True)
        start = time.perf_counter()
        if subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"]).returncode:
            failed.append(topic)
        print(f"{topic} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
