"""Print each section as a Markdown table: `python -m benchmarks [SECTION…]`."""

import os
import platform
import subprocess
import sys
from pathlib import Path

from benchmarks import bounds, commands, features, inside, peer, soak
from benchmarks.workbench import Workbench

SECTIONS = {
    "peer": peer.rows,
    "commands": commands.rows,
    "limits": bounds.rows,
    "soak": soak.rows,
    "inside": inside.rows,
    "features": features.rows,
}

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"No section {', '.join(unknown)}. There are: {', '.join(SECTIONS)}.")

if len(names := sys.argv[1:] or list(SECTIONS)) > 1:
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    # A process each, since a child's peak memory starts from its parent's.
    for name in names:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
else:
    bench = Workbench(Path(os.environ.get("BENCH_DIR", ".tools/bench")).absolute())
    for number, row in enumerate(SECTIONS[names[0]](bench)):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")
