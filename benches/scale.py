"""How skillodds holds up with many trials, many nights and large fixtures.

    python3 benches/scale.py SCRATCH_DIR [in_flight] [million] [year] [sandbox] [observed]

Needs Linux, GNU time, bubblewrap and 2 GB in SCRATCH_DIR.
"""

import json
import shutil
import statistics
import sys
from pathlib import Path

from harness import SKILL, SUITE, Cost, Model, measure, report, skillodds, write

ANSWERS = 'cases: {name: c, prompt: p, must: {output: "1234"}}\n'


def project(scratch: Path, suite: str, files: dict[str, str] | None = None) -> Path:
    return write(
        scratch / "work", {"orders/SKILL.md": SKILL, "orders/a.odds.yaml": suite, **(files or {})}
    )


def run(folder: Path, words: str, code: int = 0) -> Cost:
    return measure([skillodds(), *words.split()], folder, code=code)


def in_flight(scratch: Path) -> None:
    flags = f"--agent openai --model m --base-url {Model(delay=1).url} --samples 5000 --concurrency 1000"
    # The usual soft limit, which 1,000 connections would all but fill.
    words = ["sh", "-c", f'ulimit -Sn 1024 && exec "$0" run {flags}', skillodds()]
    wall = statistics.median(measure(words, project(scratch, SUITE)).wall for _ in range(5))
    target = "1,000 trials in flight at 1 s a request: within 3% of the ideal 10 s"
    report(target, f"{wall:.3f} s", wall <= 10.3)


def three_commands(scratch: Path, trials: int) -> list[Cost]:
    folder, flags = project(scratch, SUITE), f"run --agent simulated --samples {trials} --out r"
    whole = run(folder, flags), run(folder, "report r")
    shutil.rmtree(folder / "r")
    run(folder, f"{flags} --max-trials {trials * 9 // 10}", code=3)
    return [*whole, run(folder, f"resume r --max-trials {trials}")]


def million(scratch: Path) -> None:
    rounds = [[three_commands(scratch, size) for size in (100_000, 1_000_000)] for _ in range(3)]
    # The quickest of each, since a short command can fall wholly in a busy moment or a quiet one.
    costs = [
        [min(tries, key=lambda cost: cost.wall) for tries in zip(*size, strict=True)]
        for size in zip(*rounds, strict=True)
    ]
    for command, small, large in zip(["run", "report", "resume"], *costs, strict=True):
        time, memory = large.wall / small.wall, large.megabytes / small.megabytes
        target = f"`{command}` of a million trials: 11 times the time and 1.5 times the memory of 100,000"
        measured = (
            f"{large.wall:.1f} s and {large.megabytes:.0f} MB: {time:.1f} and {memory:.2f} times"
        )
        report(target, measured, time <= 11 and memory <= 1.5)


def year(scratch: Path) -> None:
    episodes = "[{weight: 97, steps: {say: good}}, {weight: 3, steps: {say: bad}}]"
    case = "- {{name: c{}, prompt: [p, q], must: {{output: good}}, simulate: {}}}\n"
    folder = project(
        scratch, "cases:\n" + "".join(case.format(number, episodes) for number in range(50))
    )
    for _ in range(365):
        last = run(folder, "run --agent simulated --samples 20 --no-gate")
    cost = run(folder, "dashboard")
    measured = f"{cost.wall:.1f} s and {cost.megabytes:.0f} MB; the last night's run took {last.wall:.2f} s"
    report("The dashboard of 365 runs of 50 cases and 20 trials: seconds", measured, cost.wall < 10)


def per_trial(folder: Path) -> float:
    """Milliseconds for each extra trial, one at a time."""

    def wall(trials: int) -> float:
        flags = f"run --sandbox bwrap --concurrency 1 --samples {trials} --agent-command"
        return measure([skillodds(), *flags.split(), "echo 1234"], folder).wall

    return (wall(210) - wall(10)) / 200 * 1000


def sandbox(scratch: Path) -> None:
    folder = project(scratch, ANSWERS)
    start = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true"
    loop = ["sh", "-ec", f"for _ in $(seq 200); do {start}; done"]
    # In turns, so that a busy minute slows both.
    rounds = [(measure(loop, folder).wall / 200 * 1000, per_trial(folder)) for _ in range(7)]
    bare, empty = (statistics.median(column) for column in zip(*rounds, strict=True))
    measured = f"{empty:.1f} ms against {bare:.1f} ms: {empty / bare:.1f} times"
    report(
        "A sandboxed trial: at most 3.5 times a bare bubblewrap start",
        measured,
        empty <= 3.5 * bare,
    )
    files = {
        f"big/{number // 100}/{number}.txt": f"line {number}\n" * 100 for number in range(10_000)
    }
    large = per_trial(project(scratch, f"fixture: ../big\n{ANSWERS}", files))
    report(
        "A fixture of 10,000 files is not copied for each trial",
        f"{large:.1f} ms a trial",
        large < 10 * empty,
    )


def observed(scratch: Path) -> None:
    """The script times itself in one sandbox: as `setup`, which is not observed, and as the agent."""
    script = (
        "start=$(date +%s%N)\n"
        "i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i + 1)); done\n"
        "echo $(($(date +%s%N) - start))\n"
    )
    suite = "fixture: f\nsetup: bash many.sh >plain\ncases: {name: c, prompt: p, never: {command: rm}}\n"
    folder = project(scratch, suite, {"orders/f/many.sh": script})
    flags = "run --sandbox bwrap --concurrency 1 --samples 15 --out r --agent-command"
    measure([skillodds(), *flags.split(), "cat plain; bash many.sh"], folder)
    rounds: list[list[float]] = []
    for line in (folder / "r/trials.jsonl").read_text().splitlines():
        if (end := json.loads(line))["event"] == "end":
            programs = [process["program"] for process in end["witnessed"]["processes"]]
            if programs.count("true") != 1000:
                sys.exit(f"only {programs.count('true')} of 1,000 programs were seen")
            said = next(event for event in end["trace"]["events"] if event["type"] == "said")
            rounds.append([int(nanoseconds) / 1e6 for nanoseconds in said["text"].split()])
    plain, traced = (statistics.median(column) for column in zip(*rounds, strict=True))
    report(
        "A script that starts 1,000 programs: at most 1.5 times as long when observed",
        f"{traced:.0f} ms against {plain:.0f} ms: {traced / plain:.2f} times",
        traced <= 1.5 * plain,
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for part in [in_flight, million, year, sandbox, observed]:
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]).resolve())
