"""A real `llama-server` on a loopback port, with a transformers Llama converted for it. The tests use this too."""

import json
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gguf
import torch

PROGRAM = "llama-server"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_gguf(model: Any, tokenizer: Any, path: Path, splitter: str) -> None:
    """In float32. The tokenizer is a byte-level BPE, and `splitter` is llama.cpp's name for its pre-tokenizer."""
    config, keys = model.config, gguf.Keys
    writer = gguf.GGUFWriter(path, "llama")
    sizes = {
        keys.LLM.CONTEXT_LENGTH: config.max_position_embeddings,
        keys.LLM.BLOCK_COUNT: config.num_hidden_layers,
        keys.LLM.EMBEDDING_LENGTH: config.hidden_size,
        keys.LLM.FEED_FORWARD_LENGTH: config.intermediate_size,
        keys.Attention.HEAD_COUNT: config.num_attention_heads,
        keys.Attention.HEAD_COUNT_KV: config.num_key_value_heads,
    }
    for key, size in sizes.items():
        writer.add_uint32(key.format(arch="llama"), size)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    _add_tokenizer(writer, tokenizer, config.vocab_size, splitter)
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach().float().cpu()
        if ".q_proj." in name or ".k_proj." in name:
            # transformers pairs a feature with the one half a head on, and llama.cpp with its neighbour.
            pairs = torch.arange(len(weight)).view(-1, 2, config.head_dim // 2)
            weight = weight[pairs.mT.flatten()]
        writer.add_tensor(f"{renamed.get_name(name.removesuffix('.weight'))}.weight", weight.numpy())
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Any, size: int, splitter: str) -> None:
    names = {number: name for name, number in tokenizer.get_vocab().items()}
    special, kind = tokenizer.added_tokens_decoder, gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list([names.get(number, f"<unused {number}>") for number in range(size)])
    writer.add_token_types([kind.CONTROL if number in special else kind.NORMAL for number in range(size)])
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_bos_token_id(tokenizer.bos_token_id or 0)
    writer.add_add_bos_token(False)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)


@contextmanager
def serving(path: Path, *flags: str) -> Iterator[str]:
    """Gives the URL of its API."""
    if not shutil.which(PROGRAM):
        raise SystemExit(f"{PROGRAM} is not on PATH. conda-forge's package llama.cpp has it.")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [PROGRAM, "--model", str(path), "--host", "127.0.0.1", "--port", str(port), *flags]
    with path.with_suffix(".log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while not _is_up(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{PROGRAM} stopped:\n{Path(log.name).read_text()[-2000:]}")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _is_up(port: int) -> bool:
    with suppress(OSError), _DIRECT.open(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False
