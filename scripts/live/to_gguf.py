"""Converts a checkpoint to quantized GGUF: to_gguf.py MODEL_DIR OUT.gguf

llama.cpp's own converter needs PyTorch. This one needs only gguf and numpy, and knows only
granite-4.0-350m and SmolLM3-3B: both have Llama's layout, in bfloat16 safetensors files.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]
Precision = gguf.GGMLQuantizationType


@dataclass(frozen=True)
class Family:
    architecture: str
    pre_tokenizer: str
    precision: Precision


# By `model_type`. The smallest Granite has neither the experts nor the Mamba layers of its type.
FAMILIES = {
    "granitemoehybrid": Family("granite", "dbrx", Precision.Q8_0),
    "smollm3": Family("smollm3", "smaug-bpe", Precision.Q4_0),
}


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    data = np.memmap(path, dtype=np.uint16, mode="r", offset=8 + header_size)
    for name, entry in header.items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 is supported")
        start, end = (offset // 2 for offset in entry["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        widened = np.left_shift(data[start:end], 16, dtype=np.uint32)
        yield name.removesuffix(".weight"), widened.view(np.float32).reshape(entry["shape"])


def as_llama(folder: Path) -> Iterator[tuple[str, Weights]]:
    """Every tensor by Llama's name for it. Granite stacks two of them in one."""
    for path in sorted(folder.glob("*.safetensors")):
        for name, weights in tensors(path):
            layer, _, part = name.partition(".shared_mlp.")
            if part == "input_linear":
                middle = len(weights) // 2
                yield f"{layer}.mlp.gate_proj", weights[:middle]
                yield f"{layer}.mlp.up_proj", weights[middle:]
            elif part == "output_linear":
                yield f"{layer}.mlp.down_proj", weights
            else:
                yield name, weights


def interleave_rotary_halves(weights: Weights, heads: int) -> Weights:
    rows, columns = weights.shape
    by_half = weights.reshape(heads, 2, rows // heads // 2, columns)
    return by_half.transpose(0, 2, 1, 3).reshape(rows, columns)


def add_shape(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])


def add_granite_scales(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Any) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    tokens = {
        number: (text, gguf.TokenType.NORMAL)
        for text, number in tokenizer["model"]["vocab"].items()
    }
    for added in tokenizer["added_tokens"]:
        # A control token is left out of the reply, where Ollama must find <tool_call>.
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in range(config["vocab_size"])), strict=True)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def main(folder: Path, out: Path) -> None:
    config = read_json(folder / "config.json")
    family = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(out, family.architecture)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{family.precision.name}"])
    add_shape(writer, config)
    if family.architecture == "granite":
        add_granite_scales(writer, config)
    writer.add_tokenizer_pre(family.pre_tokenizer)
    add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in as_llama(folder):
        part = name.rpartition(".")[2]
        if heads := rotary.get(part):
            weights = interleave_rotary_halves(weights, heads)
        # The embeddings are the output layer too, which suffers most from few bits.
        precision = Precision.Q8_0 if part == "embed_tokens" else family.precision
        if weights.ndim == 1:
            precision = Precision.F32
        stored = gguf.quantize(weights, precision)
        writer.add_tensor(f"{names[name]}.weight", stored, raw_dtype=precision)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
