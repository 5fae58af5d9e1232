"""`eigenstream analyze` on a large CSV, beside pandas chunks + StandardScaler + IncrementalPCA.

    python -m benchmarks.analyze [--megabytes 1000] [--features 64] [--runs 3]

Each is timed as a whole command, start-up included, on a file that the page cache holds.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import numpy as np

EIGENSTREAM = str(Path(sysconfig.get_path("scripts"), "eigenstream"))
# eigenstream makes glibc keep freed memory. This gives the peer the same.
MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
# One pass, scaling each chunk by what is known so far: quicker than the two passes that exact scaling takes.
PEER = """
import json, sys
import pandas as pd
from sklearn.decomposition import IncrementalPCA
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

threadpool_limits(int(sys.argv[3]))
scaler, pca = StandardScaler(copy=False), IncrementalPCA(n_components=int(sys.argv[4]), copy=False)
for chunk in pd.read_csv(sys.argv[1], chunksize=int(sys.argv[2])):
    rows = chunk.to_numpy(copy=True)
    pca.partial_fit(scaler.partial_fit(rows).transform(rows))
ratios = pca.explained_variance_ratio_.tolist()
print(json.dumps({"pca": {"records": int(pca.n_samples_seen_), "explained_variance_ratio": ratios}}))
"""


def write_csv(path: Path, megabytes: float, features: int) -> int:
    """Write the same seeded rows many times, and return the count. A quarter of the columns correlate."""
    random = np.random.default_rng(3)
    rows = random.normal(size=(max(1000, 1_000_000 // features), features))
    rows[:, : features // 4] += 2 * random.normal(size=(len(rows), 1))
    text = io.BytesIO()
    np.savetxt(text, rows * 10 + random.uniform(-50, 50, features), "%.4f", ",")
    repeats = int(np.ceil(megabytes * 1e6 / text.tell()))
    with path.open("wb") as file:
        file.write(",".join(f"x{index}" for index in range(features)).encode() + b"\n")
        file.writelines([text.getvalue()] * repeats)
        os.fsync(file)
    return repeats * len(rows)


def measure(command: list[str], rows: int) -> tuple[float, float, float]:
    """Seconds, peak megabytes, and the first axis's share of the variance."""
    begun = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | MALLOC) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - begun
    if status or (result := json.loads(output)["pca"])["records"] != rows:
        raise RuntimeError(f"{command[0]} did not read all {rows:,} rows")
    return seconds, usage.ru_maxrss * 1024 / 1e6, result["explained_variance_ratio"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--features", type=int, default=64)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chunk", type=int, default=10_000, help="the peer's rows per chunk")
    parser.add_argument("--threads", type=int, default=1, help="the peer's BLAS threads")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        # A small file first, so that compiled code is cached as it is for anyone after the first use.
        measure([EIGENSTREAM, "analyze", str(path), "--json"], write_csv(path, 1, options.features))
        rows = write_csv(path, options.megabytes, options.features)
        print(f"{path.stat().st_size / 1e6:,.0f} MB, {rows:,} rows, {options.features:,} columns")
        commands = {
            "eigenstream analyze": [EIGENSTREAM, "analyze", str(path), "--json"],
            "pandas + scikit-learn": [
                sys.executable,
                "-c",
                PEER,
                *map(str, (path, options.chunk, options.threads, min(10, options.features))),
            ],
        }
        runs = [[measure(command, rows) for command in commands.values()] for _ in range(options.runs)]
    medians = []
    for name, own in zip(commands, zip(*runs, strict=True), strict=True):
        seconds, peaks, ratios = zip(*own, strict=True)
        medians.append(statistics.median(seconds))
        print(f"{name}: {medians[-1]:.2f} s, {max(peaks):.0f} MB, first axis {ratios[0]:.2%} of the variance")
    print(f"ratio: {medians[1] / medians[0]:.2f}x")


if __name__ == "__main__":
    main()
