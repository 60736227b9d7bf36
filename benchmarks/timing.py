"""The one stopwatch for work inside a process, its peak memory, and the rows of a table of results."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    name: str
    ours: str
    baseline: str = ""
    gain: str = ""
    target: str = ""
    met: bool = True


def race(rounds: int, *contenders: Callable[[], object]) -> list[float]:
    """Each one's least processor seconds. They take turns, so that a busy machine slows all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for number, run in enumerate(contenders):
            start = time.process_time()
            run()
            best[number] = min(best[number], time.process_time() - start)
    return best


def peak_gigabytes(process: int | str = "self") -> float:
    """Not by `getrusage`, whose peak starts at the parent's."""
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.{int(seconds < 0.1)}f} ms"
    return f"{seconds:,.{int(seconds < 100)}f} s"


def gain_row(name: str, ours: float, baseline: float, target: float = 2, peer: str = "") -> Row:
    gain = baseline / ours
    named = f"{duration(baseline)}, {peer}" if peer else duration(baseline)
    return Row(name, duration(ours), named, f"{gain:,.{int(gain < 20)}f}x", f"{target}x", gain >= target)


def print_table(rows: Iterable[Row]) -> None:
    """As Markdown, row by row as they are measured."""
    print("| | ours | baseline | gain | target |\n| --- | --- | --- | --- | --- |", flush=True)
    for name, ours, baseline, gain, target, met in rows:
        print(
            f"| {name} | {ours} | {baseline} | {gain} | {target}{'' if met else ', **missed**'} |", flush=True
        )
