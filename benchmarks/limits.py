"""Time, size and memory on large inputs: python benchmarks/limits.py

Each row runs in a process of its own. Memory is read from /proc, so this needs Linux.
Paint times need Chromium and the `test` extra.
"""

import gzip
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from torch.nn.functional import one_hot

import nbdebug
from nbdebug.view import assets, card


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1000


def stopped(op: Callable[[], object]) -> tuple[nbdebug.Report, float]:
    with suppress(nbdebug.CheckError), nbdebug.check():
        start = time.perf_counter()
        op()
    return nbdebug.last_report(), time.perf_counter() - start


def paint_seconds(report: nbdebug.Report) -> list[float]:
    """In a new browser: from plotly.js being loaded, and from opening the exported file."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report.to_html(path := Path(folder) / "report.html")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        page.wait_for_selector("[data-painted]")
        loaded, now = page.evaluate(
            "[performance.getEntriesByName('plotly loaded')[0].startTime, performance.now()]"
        )
        return [(now - loaded) / 1000, now / 1000]


def panel(op: Callable[[], object]) -> str:
    report, seconds = stopped(op)
    sent = len(gzip.compress(assets.payload(report._record).encode(), 1))
    saved = len(card.render(report._record)) + len(str(report))
    painted, cold = paint_seconds(report)
    return (
        f"built in {seconds:.2f} s, {sent / 1e6:.2f} MB sent, painted in"
        f" {painted:.1f} s ({cold:.1f} s cold), {saved / 1e3:.0f} kB in the notebook"
    )


def million_points_on_a_4k_image() -> str:
    image, (y, x) = torch.rand(3, 2160, 3840), (torch.rand(2, 1_000_000) * 4000).long()
    return panel(lambda: image[:, y, x])


def million_points_in_a_voxel_grid() -> str:
    grid, (i, j, k) = torch.zeros(200, 200, 40), (torch.randn(3, 1_000_000).abs() * 30).long()
    return panel(lambda: grid[i, j, k])


def million_rows_of_a_cloud() -> str:
    cloud, rows = torch.rand(1_000_000, 3), torch.randint(1_100_000, (1_000_000,))
    return panel(lambda: cloud[rows])


def mask_of_16_x_1024_x_1024() -> str:
    """Noise, which compresses worst, with 5% bad pixels."""
    labels = torch.randint(21, (16, 1024, 1024))
    labels[labels == 20] = 255
    return panel(lambda: one_hot(labels, 21))


def one_bad_among_50_million() -> str:
    table, index = torch.ones(1000), torch.randint(1000, (50_000_000,))
    index[31_415_926] = 1000
    stopped(lambda: table[[1000]])
    before = megabytes("VmRSS")
    report, seconds = stopped(lambda: table[index])
    [found] = report.to_dict()["findings"]
    return (
        f"{found['bad']} of {found['total']:,} in {seconds:.2f} s, with"
        f" {megabytes('VmHWM') - before:.0f} MB extra for a {index.nbytes / 1e6:.0f} MB index"
    )


def growth_from_30_000_to_300_000_ops() -> str:
    from workloads import tiny_ops

    step, sizes = tiny_ops("cpu"), []
    with nbdebug.check():
        for steps in (4, 38):
            for _ in range(steps):
                step()
            sizes.append(megabytes("VmRSS"))
    return f"{sizes[1] - sizes[0]:.1f} MB"


def loading_the_extension() -> str:
    script = (
        "import time, torch, IPython; shell = IPython.InteractiveShell.instance();"
        "start = time.perf_counter(); shell.run_line_magic('load_ext', 'nbdebug');"
        "print(time.perf_counter() - start)"
    )
    return f"{float(subprocess.check_output([sys.executable, '-c', script])):.2f} s"


ROWS = (
    million_points_on_a_4k_image,
    million_points_in_a_voxel_grid,
    million_rows_of_a_cloud,
    mask_of_16_x_1024_x_1024,
    one_bad_among_50_million,
    growth_from_30_000_to_300_000_ops,
    loading_the_extension,
)

if __name__ == "__main__":
    for row in ROWS:
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, row.__name__], check=True)
        elif row.__name__ in sys.argv:
            title = row.__name__.replace("_000", ",000").replace("_", " ")
            print(f"| {title} | {row()} |")
