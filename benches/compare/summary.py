"""The results that the docs show: a few tables, and a chart."""

from pathlib import Path

from .commands import Duel
from .race import LARGE, LIMIT, Row
from .report import cells, duel_cells, table
from .schemes import BF16, F16, F32, SCHEMES

CASTS = [
    "float32 → float16",
    "float32 → bfloat16",
    "float32 → e4m3fn",
    "float32 → e2m1fn, packed",
    "float32 → e4m3fn, stochastic",
    "bfloat16 → e4m3fn",
    "bfloat16 → e2m1fn",
    "float16 → float32",
    "bfloat16 → float32",
    "e4m3fn → float32",
    "e4m3fn → bfloat16",
    "e4m3fn → float16",
    "float64 → e4m3fn",
]
CHARTED = [
    "float32 → bfloat16",
    "float32 → e4m3fn",
    "bfloat16 → e4m3fn",
    "e4m3fn → bfloat16",
    "bfloat16 → mxfp8",
    "bfloat16 → mxfp4",
    "bfloat16 → nvfp4",
    "bfloat16 → nvfp4, search",
    "mxfp8 → bfloat16",
    "mxfp4 → bfloat16",
    "nvfp4 → bfloat16",
]
INSIDE_OUR_BAR = {"fontsize": 7.5, "va": "center", "ha": "right", "color": "white"}


def tables(rows: list[Row], duels: list[Duel]) -> str:
    by_name = {row.name: cells(row) for row in rows if row.table != "single"}

    def some(names: list[str], *columns: str) -> list[dict[str, str]]:
        return [{column: by_name[name][column] for column in ("Job", *columns)} for name in names]

    def of_table(key: str) -> list[str]:
        return [row.name for row in rows if row.table == key]

    def rate_and_share(name: str) -> str:
        row = by_name.get(name)
        return f"{row['64 Mi']} ({row['Of the limit']})" if row else ""

    dtypes = BF16, F16, F32
    blocks = [
        {"Scheme": scheme.name}
        | {f"From {dtype}": rate_and_share(f"{dtype} → {scheme.name}") for dtype in dtypes}
        | {f"To {dtype}": rate_and_share(f"{scheme.name} → {dtype}") for dtype in dtypes}
        for scheme in SCHEMES
    ]
    against_peers = [
        {
            "Scheme": scheme.name,
            "Quantize": by_name[f"{BF16} → {scheme.name}"]["Against a peer"],
            "Dequantize": by_name[f"{scheme.name} → {BF16}"]["Against a peer"],
        }
        for scheme in SCHEMES
    ]
    variants = [name for name in of_table("quantize") + of_table("dequantize") if "," in name]
    small = "16 Ki", "Against a peer, 16 Ki"
    large = "64 Mi", "Of the limit", "Against a peer", "Two threads"
    groups = {
        "Commands, and the build": [duel_cells(duel) for duel in duels],
        "Blocks, and their share of the limit": blocks,
        "Blocks from and to bfloat16, against their own libraries": [
            row for row in against_peers if row["Quantize"]
        ],
        "Other block work": some(variants, *large),
        "Casts": some(CASTS, *large, *small),
        "Short casts": some(of_table("calls"), *small),
        "Blocks in short calls": some(of_table("short blocks"), "16 Ki", "Of one call for 16 Ki"),
        "Operators in a plain loop": some(of_table("operators"), *small),
    }
    return "\n".join(table(title, group) for title, group in groups.items())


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
        inside = rate > 0.3 * limit
        x, side = (rate - 0.05, "right") if inside else (rate + 0.05, "left")
        # Some peers' bars are too short to see.
        label = f"{peer}: {rate:.2f}" if peer else "no peer"
        axes.text(x, place + 0.21, label, fontsize=7.5, va="center", ha=side)
        axes.text(ours - 0.05, place - 0.17, f"{ours:.1f}", INSIDE_OUR_BAR)
    axes.set_yticks(range(len(CHARTED)), CHARTED)
    axes.set_ylim(len(CHARTED) - 0.4, -0.6)
    axes.set_xlabel("10⁹ elements a second: one thread, 64 Mi elements")
    axes.spines[["top", "right"]].set_visible(False)
    labels = ["narrowcast", "the fastest peer", "the memory limit"]
    figure.legend(bars, labels, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
