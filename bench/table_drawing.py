"""Draws the stored results as the manual's tables and the README's picture."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from table_measuring import CASES, FITS_CARDS, MODELS
from table_results import ROOT, Figures, Series, load

PAGES = ("README.md", "docs/memory.md", "docs/performance.md")
PICTURE = "docs/speed.svg"


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.3g}"


def markdown(corner: str, lines: dict[str, dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for cells in lines.values() for column in cells))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    body = (line([title, *(cells.get(column, "") for column in columns)]) for title, cells in lines.items())
    return line([corner, *columns]) + "|---|" + "--:|" * len(columns) + "\n" + "".join(body)


def by_length(series: Series, kind: str, show: Callable[[float], str] = number) -> dict[str, str]:
    return {name.split("/")[1]: show(value) for name, value in series.items() if name.startswith(f"{kind}/")}


def speed_ups(figures: Figures, peer: str) -> Series:
    ours = figures["deltatune"]
    return {name: ms / ours[name] for name, ms in figures[peer].items() if name in ours}


def times(ratio: float) -> str:
    return f"{ratio:.2f}x"


def draw_model(figures: Figures) -> str:
    ours = figures["deltatune"]
    kinds = ("prefill", "mtp_prefill", "default", "deltanet", "slow_deltanet", "attention")
    prompts = {f"`{kind}`": cells for kind in kinds if (cells := by_length(ours, kind))}
    others = {f"`{name}`": {"ms": number(ms)} for name, ms in ours.items() if name.split("/")[0] not in kinds}
    tables = (("ms, by tokens", prompts), ("Row", others))
    return "\n".join(markdown(corner, lines) for corner, lines in tables if lines)


def draw_stack(figures: Figures) -> str:
    lines = {}
    for kind, peer in {"prefill": "stack", "deltanet": "FLA", "attention": "cuDNN"}.items():
        lines[f"**`{kind}`**"] = by_length(figures["deltatune"], kind)
        lines[peer] = by_length(figures[peer], kind)
        lines[f"Speed-up over {peer}"] = by_length(speed_ups(figures, peer), kind, times)
        if kind == "prefill":
            lines["floor"] = by_length(figures["floor"], kind)
        if kind == "deltanet":
            lines["**`slow_deltanet`**"] = by_length(figures["deltatune"], "slow_deltanet")
    return markdown("ms, by tokens", lines)


def draw_plain(corner: str, figures: Figures, show: Callable[[float], str] = str) -> str:
    lines = {who: {name: show(value) for name, value in series.items()} for who, series in figures.items()}
    return markdown(corner, lines)


def draw_cases(figures: Figures) -> str:
    return draw_plain("ms", {f"`{case}`": figures[case] for case in CASES if case in figures}, number)


def draw_llama_cpp(figures: Figures) -> str:
    ratios = map(times, speed_ups(figures, "llama.cpp").values())
    return draw_plain("ms", figures, number) + f"| Speed-up | {' | '.join(ratios)} |\n"


def draw_http(figures: Figures) -> str:
    def cells(series: Series) -> dict[str, str]:
        (_, served), (base_name, base) = series.items()
        compared = f"{base:,.0f} {base_name}"
        return {"Served": f"{served:,.0f}", "Compared with": compared, "Share": f"{served / base:.1%}"}

    return markdown("Tokens a second", {work: cells(series) for work, series in figures.items()})


def draw_gains(figures: Figures) -> str:
    lengths = sorted({tokens for series in figures.values() for tokens in series}, key=int)

    def cells(series: Series) -> dict[str, str]:
        return {tokens: f"{series[tokens]:z.0%}" if tokens in series else "" for tokens in lengths}

    return markdown("Tokens", {f"`{model}`": cells(series) for model, series in figures.items()})


def draw_fits(figures: Figures) -> str:
    def context(tokens: float) -> str:
        return "All" if tokens == 262144 else "No" if tokens < 1000 else f"{tokens // 1000:.0f}k"

    def cells(series: Series) -> dict[str, str]:
        pairs = {card: [context(series[f"kv{bits}/{card}"]) for bits in (16, 8)] for card in FITS_CARDS}
        contexts = {f"{card} GB": " / ".join(dict.fromkeys(pair)) for card, pair in pairs.items()}
        return {"Weights, GiB": number(series["weights"] / 2**30), **contexts}

    return markdown("Model", {f"`{model}`": cells(series) for model, series in figures.items()})


DRAW: dict[str, Callable[[Figures], str]] = {
    **dict.fromkeys(MODELS, draw_model),
    "cases": draw_cases,
    "stack": draw_stack,
    "llama.cpp": draw_llama_cpp,
    "accuracy": partial(draw_plain, "Error, by tokens"),
    "http": draw_http,
    "gains": draw_gains,
    "fp8": partial(draw_plain, "ms", show=number),
    "fits": draw_fits,
    "tuners": partial(draw_plain, "Kernel and tuner"),
    "launch": partial(draw_plain, "Launch"),
}
HEADLINE_ROWS = ("prefill/128", "prefill/2048", "decode/1024", "batch/64", "job/agent")


def draw_headline() -> str:
    results = {model: result for model in MODELS if (result := load(model))}
    lines = {
        f"`{model}`, {result.card}": {
            f"`{name}`": number(ms) for name in HEADLINE_ROWS if (ms := result.figures["deltatune"].get(name))
        }
        for model, result in results.items()
    }
    return markdown("ms", lines)


def draw_table(table: str) -> str:
    if table == "headline":
        return draw_headline()
    result = load(table)
    if result is None:
        return f"No result is stored; `bench/tables.py measure {table}` makes one.\n"
    if not result.card:
        return DRAW[table](result.figures)
    beside = f"; beside {result.peers}" if result.peers else ""
    source = f"{result.card}, driver {result.driver}, commit {result.commit}{beside}."
    return f"{DRAW[table](result.figures)}\n{source}\n"


def draw_picture() -> str:
    """A bar for each speed-up over a peer, with a line where they would be level."""
    titles = {
        "stack": "0.8B in BF16, over cuBLAS + FLA + cuDNN",
        "llama.cpp": "27B in Q4_K_M, over llama.cpp",
    }
    results = {peer: result for peer in titles if (result := load(peer))}
    ratios = {peer: speed_ups(result.figures, peer) for peer, result in results.items()}
    width, left, pitch = 720, 130, 22
    scale = (width - left - 70) / max(ratio for each in ratios.values() for ratio in each.values())
    shapes, y = [], 0
    for peer, result in results.items():
        y += 32
        title = f"Speed-up of {titles[peer]} ({result.card}, commit {result.commit})"
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{title}</text>')
        top = y + 6
        for name, ratio in ratios[peer].items():
            y += pitch
            shapes += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{left}" y="{y - 13}" width="{ratio * scale:.0f}" height="16" fill="#3b7dd8"/>',
                f'<text x="{left + ratio * scale + 6:.0f}" y="{y}">{times(ratio)}</text>',
            ]
        shapes.append(f'<path d="M{left + scale:.0f} {top}V{y + 6}" stroke="#222" stroke-dasharray="3"/>')
    size = f'width="{width}" height="{y + 20}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def drawn_files() -> dict[Path, str]:
    """What the stored results make of each page, and of the picture."""
    marked = re.compile(r"(<!-- table (\S+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
    pages = {
        ROOT / page: marked.sub(lambda at: f"{at[1]}{draw_table(at[2])}\n", (ROOT / page).read_text())
        for page in PAGES
    }
    return pages | {ROOT / PICTURE: draw_picture()}
