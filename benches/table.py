"""Write the rows that have native peers as a Markdown table, with the targets side by side."""

import statistics
from collections.abc import Mapping, Sequence

from benches.measure import Row
from benches.native import PEERS


def has_peers(row: Row) -> bool:
    return bool(row.samples.keys() & PEERS.keys())


def fastest_peer(row: Row) -> str:
    return min(row.samples.keys() & PEERS.keys(), key=row.ratio_to)


def _ratio(row: Row, peer: str) -> str:
    if peer not in row.samples:
        return ""
    text = f"{row.ratio_to(peer):.2f}"
    return f"**{text}**" if float(text) < 1 else text


def _cells(row: Row | None) -> list[str]:
    if row is None:
        return [""] * 4
    time, fastest = statistics.median(row.samples["ctpy"]), fastest_peer(row)
    return [f"{time * 1e9:,.0f}", _ratio(row, fastest), fastest, _ratio(row, "OpenSSL")]


def markdown(by_target: Mapping[str, Sequence[Row]]) -> str:
    columns = [{row.name: row for row in rows if has_peers(row)} for rows in by_target.values()]
    heads, rules = [""], ["---"]
    for target in by_target:
        heads += [f"{target}, ns", "over the fastest", "which is", "over OpenSSL"]
        rules += ["--:", "--:", "---", "--:"]
    lines = [heads, rules]
    for name in columns[0]:
        lines.append([name, *(cell for rows in columns for cell in _cells(rows.get(name)))])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
