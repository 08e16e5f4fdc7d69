"""Converts a Llama-type checkpoint to GGUF at 8 bits a weight, one tensor at a time."""

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nouride.core.model import ModelError
from nouride.providers.local.progress_bar import ProgressBar
from nouride.providers.local.vocabulary import add_vocabulary, tokenizer_family

_Type = gguf.GGMLQuantizationType
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_BLOCK = 32  # Weights that share a scale.
_ROWS_AT_ONCE = 1024


class _Tensor(Struct, frozen=True):
    name: str
    shape: tuple[int, ...]
    dtype: str
    file: Path
    offset: int

    @property
    def kind(self) -> gguf.GGMLQuantizationType:
        return _Type.Q8_0 if len(self.shape) == 2 and self.shape[1] % _BLOCK == 0 else _Type.F32

    @property
    def size(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.shape, self.kind))


class Checkpoint:
    FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")

    def __init__(self, name: str, folder: Path) -> None:
        """Needs only the small files. Raises `ModelError` for what it cannot convert."""
        self._name = name
        self._folder = folder
        self._config, self._tokenizer, self._options = (
            json.loads(self._read(file) or "{}") for file in self.FILES[:3]
        )
        self._options.setdefault("chat_template", self._read(self.FILES[3]))
        self._rope = self._config.get("rope_scaling") or self._config.get("rope_parameters") or {}
        if problem := self._problem():
            raise ModelError(f"{name} cannot be converted: {problem}. Name a GGUF repository.")

    def convert(self, files: Sequence[str], target: Path, progress: Callable[[str], None]) -> None:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config["num_hidden_layers"])
        tensors = [tensor for file in files for tensor in _tensors(self._folder / file)]
        writer = gguf.GGUFWriter(target, "llama")
        self._describe(writer)
        for tensor in tensors:
            name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
            if name is None or tensor.dtype not in _STORED_AS:
                raise ModelError(f"{self._name} cannot be converted: it has {tensor.name}.")
            writer.add_tensor_info(name, tensor.shape, np.dtype("f4"), tensor.size, tensor.kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        label, done = f"converting {self._name.partition('/')[2]}", 0
        bar = ProgressBar(label, sum(tensor.size for tensor in tensors), progress, sizes=False)
        for tensor in tensors:
            bar.reach(done)
            writer.write_tensor_data(self._converted(tensor))
            done += tensor.size
        writer.close()
        with target.open("rb") as written:
            os.fsync(written.fileno())
        bar.reach(done)

    def _read(self, file: str) -> str:
        path = self._folder / file
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def _problem(self) -> str:
        if self._config.get("model_type") not in ("llama", "mistral"):
            return f"its type is {self._config.get('model_type')}, not llama"
        if self._rope.get("rope_type", self._rope.get("type", "default")) != "default":
            return "it scales its positions"
        if not self._tokenizer or not tokenizer_family(self._tokenizer):
            return "its tokenizer is of an unknown kind"
        return "" if self._options["chat_template"] else "it has no chat template"

    def _heads(self, projection: str) -> int:
        shared = self._config.get("num_key_value_heads") if projection == "k_proj" else None
        return int(shared or self._config["num_attention_heads"])

    def _describe(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        head_size = config.get("head_dim") or config["hidden_size"] // self._heads("q_proj")
        writer.add_name(self._name)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_head_count(self._heads("q_proj"))
        writer.add_head_count_kv(self._heads("k_proj"))
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
        writer.add_rope_dimension_count(head_size)
        writer.add_rope_freq_base(config.get("rope_theta") or self._rope.get("rope_theta", 10000))
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        add_vocabulary(writer, self._tokenizer, self._options, config["vocab_size"])

    def _converted(self, tensor: _Tensor) -> NDArray[Any]:
        stored = _STORED_AS[tensor.dtype]
        data: NDArray[Any] = np.memmap(tensor.file, stored, "r", tensor.offset, tensor.shape)
        projection = tensor.name.split(".")[-2]
        if projection in ("q_proj", "k_proj"):  # llama.cpp pairs neighbours, not halves, to rotate.
            halves = data.reshape(self._heads(projection), 2, -1, *tensor.shape[1:])
            data = halves.swapaxes(1, 2).reshape(tensor.shape)
        pieces = (data[row : row + _ROWS_AT_ONCE] for row in range(0, len(data), _ROWS_AT_ONCE))
        return np.concatenate([gguf.quantize(_floats(piece), tensor.kind) for piece in pieces])


def _floats(data: NDArray[Any]) -> NDArray[np.float32]:
    if data.dtype == np.uint16:  # bfloat16 is the upper half of a float32.
        return (np.asarray(data, np.uint32) << 16).view(np.float32)
    return np.asarray(data, np.float32)


def _tensors(file: Path) -> Iterator[_Tensor]:
    """The safetensors library reads bfloat16 only with torch, and the header is plain JSON."""
    with file.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(length))
    for name, entry in header.items():
        if name != "__metadata__" and not name.endswith(".inv_freq"):
            offset = 8 + length + entry["data_offsets"][0]
            yield _Tensor(name, tuple(entry["shape"]), entry["dtype"], file, offset)
