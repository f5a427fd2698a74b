"""Compares narrowcast with the memory limit and with other libraries."""

import argparse
import logging
import os
import re
import sys
from pathlib import Path

MARKER = "<!-- benches/run --write replaces all below this line. -->\n"
DOCS = Path(__file__).parents[2] / "docs"


def write_results(page: Path, results: str) -> None:
    page.write_text(page.read_text().split(MARKER)[0] + MARKER + "\n" + results)


def main() -> None:
    parser = argparse.ArgumentParser("benches/run", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "only",
        nargs="?",
        default="",
        help='a regular expression for rows, "commands", "products", "matmul", "gguf" or "builds"',
    )
    choice.add_argument("--write", action="store_true", help="update the docs' tables and chart")
    parser.add_argument("--baseline", type=Path, help="another build of the command, to race")
    arguments = parser.parse_args()

    # torch's idle threads would otherwise spin through the next contender's turn.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    os.environ["RAYON_NUM_THREADS"] = "2"
    logging.disable(logging.WARNING)
    from . import (
        blocks,
        builds,
        casts,
        commands,
        gguf_blocks,
        matmul,
        operators,
        products,
        report,
        summary,
    )

    jobs: list[casts.Cast | blocks.Blocks | operators.Operator]
    jobs = [*casts.rows(), *blocks.rows(), *operators.rows()]
    rows, duels = [], []
    for job in jobs:
        if re.search(arguments.only, f"{job.table}: {job.name}"):
            rows.append(job.run())
            print(*report.cells(rows[-1]).values(), sep=" | ", file=sys.stderr)
    groups = {
        "commands": commands.duels(arguments.baseline),
        "products": products.duels(),
        "builds": builds.duels(),
    }
    for name, group in groups.items():
        for duel in group if re.search(arguments.only, name) else ():
            duels.append(duel)
            print(*report.duel_cells(duel).values(), sep=" | ", file=sys.stderr)

    units = [matmul.table()] if re.search(arguments.only, "matmul") else []
    gguf = gguf_blocks.tables() if re.search(arguments.only, "gguf") else ""

    print(report.tables(rows, duels), *units, gguf, sep="\n")
    if not arguments.write:
        return
    write_results(DOCS / "performance.md", "\n".join([summary.tables(rows, duels), *units]))
    if gguf:
        write_results(DOCS / "ggml.md", gguf)
    summary.draw(rows, DOCS / "performance.svg")


main()
