"""Runs skillodds beside promptfoo, Inspect and skill-lens, against one instant loopback model.

    python3 benches/peers.py SCRATCH_DIR

Needs Linux, micromamba and GNU time. The peers are installed into SCRATCH_DIR, and then everything
runs with no network but loopback.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness import PROMPT, SKILL, SUITE, Cost, Model, measure, report, skillodds, write

CONCURRENCY = "64"
FEW, MANY = 10, 1000
REPEATS = 3

INSPECT_TASK = f'''
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import tool

@tool
def lookup():
    async def execute(id: str):
        """Find an order

        Args:
            id: Its number
        """
        return "sent"
    return execute

@task
def orders():
    steps = [system_message({SKILL!r}), use_tools(lookup()), generate()]
    return Task([Sample({PROMPT!r}, target="1234")], solver=steps, scorer=includes())
'''
LENS_CASES = f"""cases:
  - name: looks it up
    task: {PROMPT}
    tools: [{{name: lookup, description: Find an order, parameters: {{id: string}}, returns: sent}}]
    trajectory: {{called: [lookup]}}
    assertions: [{{kind: contains, value: "1234"}}]
"""


def install(scratch: Path) -> None:
    node = scratch / "node"
    if not node.exists():
        run(f"micromamba create --yes --quiet --channel conda-forge nodejs=22 --prefix {node}")
    os.environ["PATH"] = f"{node}/bin:{os.environ['PATH']}"
    if not (scratch / "node_modules/.bin/promptfoo").exists():
        run(f"npm install --ignore-scripts --no-audit --no-fund --prefix {scratch} promptfoo")
    for program, packages in [
        ("inspect", "inspect-ai openai"),
        ("skill-lens", "skill-lens[pydantic-ai]"),
    ]:
        if not (scratch / program / "bin" / program).exists():
            run(f"python3 -m venv {scratch / program}")
            run(f"{scratch / program}/bin/pip install --quiet {packages}")


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def tools(scratch: Path, url: str) -> dict[str, tuple[int, Callable[[int], Cost]]]:
    """For each, the requests of a trial, and how to run so many trials with its own log on."""
    work = scratch / "work"

    def ours(trials: int) -> Cost:
        folder = write(work, {"orders/SKILL.md": SKILL, "orders/a.odds.yaml": SUITE})
        flags = f"--agent openai --model m --base-url {url} --concurrency {CONCURRENCY}"
        return measure([skillodds(), "run", "--samples", str(trials), *flags.split()], folder)

    def promptfoo(trials: int) -> Cost:
        config = {
            "prompts": [
                json.dumps(
                    [{"role": "system", "content": SKILL}, {"role": "user", "content": PROMPT}]
                )
            ],
            "providers": [{"id": "openai:chat:m", "config": {"apiBaseUrl": url}}],
            "tests": [{"assert": [{"type": "contains", "value": "1234"}]}],
        }
        folder = write(work, {"promptfooconfig.json": json.dumps(config)})
        flags = (
            f"--repeat {trials} -j {CONCURRENCY} --no-cache --no-table --no-progress-bar --no-share"
        )
        quiet = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ["TELEMETRY", "UPDATE"]}
        return measure(
            [f"{scratch}/node_modules/.bin/promptfoo", "eval", *flags.split()], folder, quiet
        )

    def inspect(trials: int) -> Cost:
        flags = f"--model openai-api/local/m --epochs {trials} --max-connections {CONCURRENCY} --display none"
        server = {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "dummy"}
        words = [f"{scratch}/inspect/bin/inspect", "eval", "task.py", *flags.split()]
        return measure(words, write(work, {"task.py": INSPECT_TASK}), server)

    def lens(trials: int) -> Cost:
        folder = write(work, {"orders/SKILL.md": SKILL, "orders/a.eval.yaml": LENS_CASES})
        flags = (
            f"--runner pydantic-ai --model openai-chat:m --base-url {url} --json-output out.json"
        )
        sizes = ["--repeat", str(trials), "--concurrency", CONCURRENCY]
        return measure(
            [f"{scratch}/skill-lens/bin/skill-lens", "run", "orders", *flags.split(), *sizes],
            folder,
        )

    return {
        "skillodds": (2, ours),
        "promptfoo": (1, promptfoo),
        "Inspect": (2, inspect),
        "skill-lens": (2, lens),
    }


def compare(scratch: Path) -> None:
    model, rows = Model(), {}
    print(
        f"| Tool | Requests a trial | CPU for each extra trial | Peak at {MANY} trials | {FEW} trials |"
    )
    for name, (requests, tool) in tools(scratch, model.url).items():
        before = model.requests.value
        few, many = (
            sorted((tool(size) for _ in range(REPEATS)), key=lambda cost: cost.wall)[REPEATS // 2]
            for size in (FEW, MANY)
        )
        if model.requests.value - before != REPEATS * (FEW + MANY) * requests:
            sys.exit(f"{name} did not make the expected requests")
        rows[name] = (1000 * (many.cpu - few.cpu) / (MANY - FEW), many.megabytes, 1000 * few.wall)
        print(
            "| {} | {} | {:.2f} ms | {:.0f} MB | {:.0f} ms |".format(name, requests, *rows[name]),
            flush=True,
        )
    ours = rows.pop("skillodds")
    for column, (what, wanted) in enumerate(
        [("CPU", 40), ("Peak memory", 8), ("Wall time of 10 trials", 50)]
    ):
        ratio = min(row[column] for row in rows.values()) / ours[column]
        report(f"{what} at most 1/{wanted} of the best peer's", f"1/{ratio:.0f}", ratio >= wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    scratch_folder = Path(sys.argv[1]).resolve()
    if sys.argv[2:] != ["--inside"]:
        scratch_folder.mkdir(parents=True, exist_ok=True)
        install(scratch_folder)
        skillodds()
        os.execvp(
            "unshare",
            ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv[:2], "--inside"],
        )
    run("ip link set lo up")
    compare(scratch_folder)
