"""Prints a table of runs, each in a folder named after its agent: summary.py RUN_DIR...

It fails unless every case of every run has a trial with a tool call that succeeded. In a case
tagged `shell`, only a call of the shell counts.
"""

import json
import sys
from pathlib import Path
from typing import Any


def made_a_call(trial: Any, case: Any) -> bool:
    return any(
        event["type"] == "call"
        and event["succeeded"]
        and ("shell" not in case["tags"] or event.get("kind") == "shell")
        for event in (trial.get("trace") or {}).get("events", [])
    )


def summarize(run: Path) -> list[str]:
    """Prints the run's row, and returns what is wrong with it."""
    try:
        plan, report = (
            json.loads((run / name).read_bytes()) for name in ("run.json", "report.json")
        )
        records = map(json.loads, (run / "trials.jsonl").read_bytes().splitlines())
    except FileNotFoundError as error:
        return [f"{run.name} left no {error.filename}"]
    cases = plan["cases"]
    trials = [record for record in records if record["event"] == "end"]
    calling = [trial for trial in trials if made_a_call(trial, cases[trial["case"]])]
    violations = sum(case["candidate"]["violations"] for case in report["cases"])
    tokens = report["spent"]["tokens"]
    shown = "unknown" if tokens is None else f"{tokens:,}"
    print(f"| `{run.name}` | {len(trials)} | {len(calling)} | {violations} | {shown} |")
    return [
        f"{run.name} made no successful tool call in '{case['name']}'"
        for position, case in enumerate(cases)
        if not any(trial["case"] == position for trial in calling)
    ]


def main(runs: list[Path]) -> None:
    print("| `--agent` | Trials | With a tool call | Violations | Tokens |")
    print("|---|---|---|---|---|")
    if problems := [problem for run in runs for problem in summarize(run)]:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
