"""Real llama.cpp as a judge, through ctypes, on vocabularies without weights."""

import ctypes
import functools
import tempfile
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_void_p
from pathlib import Path

import gguf
import numpy as np

from tests.support import outside

_VOCAB_ONLY_OFFSET = 64  # In llama_model_params of build 9222.
_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class _ModelParams(ctypes.Structure):
    _fields_ = [("bytes", c_uint8 * 72)]


class _Candidates(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t), ("selected", c_int64), ("sorted", c_bool)]


_LOG = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)
_SILENCE = _LOG(lambda *_: None)
_SIGNATURES = {
    "llama_log_set": (None, _LOG, c_void_p),
    "llama_model_default_params": (_ModelParams,),
    "llama_model_load_from_file": (c_void_p, c_char_p, _ModelParams),
    "llama_model_get_vocab": (c_void_p, c_void_p),
    "llama_vocab_is_eog": (c_bool, c_void_p, c_int32),
    "llama_sampler_init_grammar": (c_void_p, c_void_p, c_char_p, c_char_p),
    "llama_sampler_init_grammar_lazy_patterns": (
        *(c_void_p, c_void_p, c_char_p, c_char_p),
        *(POINTER(c_char_p), c_size_t, POINTER(c_int32), c_size_t),
    ),
    "llama_sampler_apply": (None, c_void_p, POINTER(_Candidates)),
    "llama_sampler_accept": (None, c_void_p, c_int32),
    "llama_sampler_free": (None, c_void_p),
}


@functools.cache
def _library():
    library = ctypes.CDLL(str(outside.llama_cpp_folder() / "lib" / "libllama.so"))
    for name, (result, *arguments) in _SIGNATURES.items():
        getattr(library, name).restype = result
        getattr(library, name).argtypes = arguments
    library.llama_log_set(_SILENCE, None)
    return library


def write_gguf(path, tokens, special, eos):
    """A byte-level vocabulary. `tokens` are bytes by id, and `eos` is one id."""
    spelling = gguf.vocab.bytes_to_unicode()
    special = set(special)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(
        [t.decode() if i in special else "".join(map(spelling.get, t)) for i, t in enumerate(tokens)]
    )
    writer.add_token_types([3 if i in special else 1 for i in range(len(tokens))])
    writer.add_token_merges(["\u0100 \u0100"])
    writer.add_bos_token_id(eos)
    writer.add_eos_token_id(eos)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


class Engine:
    """llama.cpp with one vocabulary."""

    def __init__(self, tokens, special, eos):
        library = _library()
        params = library.llama_model_default_params()
        params.bytes[_VOCAB_ONLY_OFFSET] = 1
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "vocabulary.gguf")
            write_gguf(path, tokens, special, eos)
            model = library.llama_model_load_from_file(bytes(path), params)
        assert model, "llama.cpp refused the vocabulary"
        self._vocab = library.llama_model_get_vocab(model)
        self.size = len(tokens)
        self.eos = [i for i in special if library.llama_vocab_is_eog(self._vocab, i)]

    def sampler(self, gbnf, patterns=(), tokens=()):
        """None if the grammar is refused. With trigger patterns or tokens, it is lazy."""
        library = _library()
        if patterns or tokens:
            handle = library.llama_sampler_init_grammar_lazy_patterns(
                *(self._vocab, gbnf.encode(), b"root"),
                *((c_char_p * len(patterns))(*(p.encode() for p in patterns)), len(patterns)),
                *((c_int32 * len(tokens))(*tokens), len(tokens)),
            )
        else:
            handle = library.llama_sampler_init_grammar(self._vocab, gbnf.encode(), b"root")
        return Sampler(handle, self.size) if handle else None


class Sampler:
    def __init__(self, handle, size):
        self._library = _library()
        self._handle = handle
        self._size = size

    def __del__(self):
        self._library.llama_sampler_free(self._handle)

    def _allowed(self, ids):
        candidates = np.zeros(len(ids), _CANDIDATE)
        candidates["id"] = ids
        self._library.llama_sampler_apply(self._handle, _Candidates(candidates.ctypes.data, len(ids), -1))
        return candidates["logit"] == 0

    def mask(self):
        return self._allowed(np.arange(self._size))

    def allows(self, token):
        return bool(self._allowed([token])[0])

    def accept(self, token):
        """Only for a token that is allowed: any other ends the process."""
        self._library.llama_sampler_accept(self._handle, token)


_END = 256


@functools.cache
def _byte_engine():
    return Engine([bytes([byte]) for byte in range(256)] + [b"<|end|>"], [_END], _END)


def loads(gbnf):
    return _byte_engine().sampler(gbnf) is not None


def accepts(gbnf, text):
    """Whether llama.cpp lets the text through, a byte at a time, and then lets it end."""
    sampler = _byte_engine().sampler(gbnf)
    assert sampler, f"llama.cpp refuses this grammar:\n{gbnf}"
    try:
        encoded = text.encode()
    except UnicodeEncodeError:
        return False
    for byte in encoded:
        if not sampler.allows(byte):
            return False
        sampler.accept(byte)
    return sampler.allows(_END)
