"""Rewrites sampler/prices/prices.json from the installed genai-prices package."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genai_prices.data import providers

TABLE = Path(__file__).parent.parent / "sampler" / "prices" / "prices.json"
FIELDS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
}
FAMILIES = ("claude-", "gpt-4", "gpt-5", "gpt-6", "o1", "o3", "o4")
NOT_CHAT = ("audio", "realtime", "transcribe", "tts", "search", "ft-")


def rates_above(prices: Any, input_tokens: int) -> dict[str, float]:
    rates: dict[str, float] = {}
    for ours, theirs in FIELDS.items():
        rate = getattr(prices, theirs, None)
        if rate is None:
            continue
        tiers = [tier.price for tier in getattr(rate, "tiers", []) if tier.start <= input_tokens]
        rates[ours] = float(tiers[-1] if tiers else getattr(rate, "base", rate))
    return rates


def price(prices: Any) -> dict[str, Any]:
    entry: dict[str, Any] = rates_above(prices, 0)
    starts = sorted(tier.start for tier in getattr(prices.input_mtok, "tiers", []))
    if starts:
        entry["above"] = [[start, rates_above(prices, start)] for start in starts]
    return entry


def main() -> None:
    now = datetime.now(UTC)
    rows = [
        f"    {json.dumps(model.id.removesuffix('-latest'))}: "
        + json.dumps(price(model.get_prices(now)))
        for provider in providers
        if provider.id in ("anthropic", "openai")
        for model in provider.models
        if model.id.startswith(FAMILIES) and not any(word in model.id for word in NOT_CHAT)
    ]
    head = f'  "source": "genai-prices {version("genai-prices")}",\n  "date": "{now.date()}",\n'
    TABLE.write_text("{\n" + head + '  "models": {\n' + ",\n".join(rows) + "\n  }\n}\n")


if __name__ == "__main__":
    main()
