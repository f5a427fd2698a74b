"""The results as Markdown tables and as a chart."""

from collections.abc import Iterable
from pathlib import Path

from .commands import Duel
from .race import LARGE, LIMIT, OURS, PYTHON, SMALL, Row

TITLES = {
    "encode": "From f32",
    "decode": "To f32",
    "between": "Between other types",
    "quantize": "Quantize",
    "dequantize": "Dequantize",
    "modes": "Other rounding modes",
    "data": "Other data",
    "single": "Single values in a plain loop",
}
CHARTED = [
    "float32 → float16",
    "float32 → bfloat16",
    "float32 → e4m3fn",
    "float32 → e5m2",
    "bfloat16 → e4m3fn",
    "float32 → e2m3fn",
    "float32 → e2m1fn",
    "float16 → float32",
    "e4m3fn → float32",
    "e2m1fn → float32",
    "mxfp4 quantize",
    "nvfp4 quantize",
    "mxfp4 dequantize",
    "nvfp4 dequantize",
]


def _rate(rate: float | None) -> str:
    return f"{rate:.2f}" if rate else ""


def _share(part: float | None, whole: float | None) -> str:
    return f"{part / whole:.0%}" if part and whole else ""


def _against_peer(row: Row, count: int, threads: int = 1) -> str:
    ours, peer = row.rate(count, OURS, threads), row.best_peer(count, threads)
    if not (ours and peer):
        return ""
    ratio = f"{ours / peer[0]:.2f}×" if ours < 3 * peer[0] else f"{ours / peer[0]:.1f}×"
    return f"{ratio} {peer[1]}" if ours >= peer[0] else f"**{ratio} {peer[1]}**"


def cells(row: Row) -> dict[str, str]:
    wrong = f" (other results: {', '.join(sorted(row.wrong))})" if row.wrong else ""
    return {
        "Job": row.name + wrong,
        "16 Ki": _rate(row.rate(SMALL)),
        "Against a peer, 16 Ki": _against_peer(row, SMALL),
        "64 Mi": _rate(row.rate(LARGE)),
        "Of the limit": _share(row.rate(LARGE), row.rate(LARGE, LIMIT)),
        "Against a peer": _against_peer(row, LARGE),
        "From Python": _share(row.rate(LARGE, PYTHON), row.rate(LARGE)),
        "Two threads": _rate(row.rate(LARGE, OURS, 2)),
        "Of their limit": _share(row.rate(LARGE, OURS, 2), row.rate(LARGE, LIMIT, 2)),
        "Against a peer's two": _against_peer(row, LARGE, 2),
    }


def duel_cells(duel: Duel) -> dict[str, str]:
    return {
        "Job": duel.job,
        "narrowcast": f"{duel.ours:.2f} {duel.unit}",
        "Peer": f"{duel.peer}: {duel.theirs:.2f} {duel.unit}",
        "Share of the peer's time": _share(duel.ours, duel.theirs),
    }


def _table(title: str, rows: list[dict[str, str]]) -> str:
    columns = [name for name in rows[0] if any(row[name] for row in rows)]

    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(texts)} |\n"

    body = "".join(line(row[name] for name in columns) for row in rows)
    return f"### {title}\n\n{line(columns)}{'|---' * len(columns)}|\n{body}"


def tables(rows: list[Row], duels: list[Duel]) -> str:
    groups = {TITLES[key]: [cells(row) for row in rows if row.table == key] for key in TITLES}
    groups = {"Whole commands, and small calls": [duel_cells(duel) for duel in duels]} | groups
    return "\n".join(_table(title, group) for title, group in groups.items() if group)


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    by_name = {row.name: row for row in rows if row.table != "single"}
    figure = Figure((8, 6), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(by_name[name] for name in CHARTED):
        ours, limit = row.rate(LARGE) or 0, row.rate(LARGE, LIMIT) or 0
        rate, peer = row.best_peer(LARGE) or (0, "")
        bars = [
            axes.barh(place - 0.19, ours, 0.38, color="#1f6fb2"),
            axes.barh(place + 0.19, rate, 0.38, color="#b5b5b5"),
            axes.vlines(limit, place - 0.42, place + 0.42, color="#c23b22", linewidth=2),
        ]
        inside = rate > 0.2 * limit
        x, side = (rate - 0.05, "right") if inside else (rate + 0.05, "left")
        axes.text(x, place + 0.21, peer, fontsize=7.5, va="center", ha=side)
    axes.set_yticks(range(len(CHARTED)), CHARTED)
    axes.set_ylim(len(CHARTED) - 0.4, -0.6)
    axes.set_xlabel("10⁹ elements a second: one thread, 64 Mi elements")
    axes.spines[["top", "right"]].set_visible(False)
    labels = ["narrowcast", "the fastest peer", "the memory limit"]
    figure.legend(bars, labels, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
