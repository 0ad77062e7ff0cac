"""A model's tokens, as the bytes that a grammar sees."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from operator import index
from os import PathLike
from typing import Any

from peg.errors import Error
from peg.gguf_header import read_metadata

_END_TEXTS = frozenset(
    "</s> <eos> <end_of_turn> <turn|> <EOT> _<EOT> [EOT] [EOS] <|endoftext|> <|end_of_text|> <|im_end|>"
    " <|eot_id|> <|eom_id|> <|eot|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <|tool_response>"
    " <end_of_utterance> <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|>".encode().split()
)
"""The texts of the tokens that llama.cpp takes to end a reply."""

_GGUF_ENDS = {
    "eos": "",
    "eot": "",
    "eom": "",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
"""The roles whose token ends a reply too, with the texts that have the role if a GGUF file gives it no id."""

_GGUF_KEYS = ("model", "pre", "tokens", "token_type", *(f"{role}_token_id" for role in _GGUF_ENDS))
_GGUF_SPECIAL = (2, 3, 4)  # Unknown, control and user-defined tokens, which are spelled as they are.
_GGUF_UNUSED = 5
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>").fullmatch


class Vocabulary:
    """A model's tokens, as bytes by id. `special` are the ids of markers, and `eos` those that end a reply.

    Make one and keep it, since the index for masks is cached with the object.
    """

    def __init__(
        self, tokens: Iterable[bytes], *, special: Iterable[int] = (), eos: Iterable[int] | int = ()
    ) -> None:
        if not isinstance(tokens, Iterable):
            raise Error(f"tokens must be a list of bytes, not {type(tokens).__name__}")
        self.tokens = tuple(tokens)
        for token_id, token in enumerate(self.tokens):
            if not isinstance(token, bytes):
                raise Error(f"token {token_id} must be bytes, not {type(token).__name__}")
        self.special = self._checked("special", special)
        self.eos = self._checked("eos", eos)
        # Made now, so that a server pays for it when it starts, and not in its first request.
        last_wins = [*reversed(range(len(self))), *sorted(self.special, reverse=True)]
        self._ids = {self.tokens[token_id]: token_id for token_id in last_wins}

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, *, eos: Iterable[int] | int | None = None) -> Vocabulary:
        """Reads a byte-level or SentencePiece tokenizer of `transformers` or `tokenizers`.

        `eos` defaults to the tokenizer's own end token. A model's generation config may list more.
        """
        if mistral := getattr(getattr(tokenizer, "tokenizer", None), "instruct_tokenizer", None):
            tokens, markers = _of_mistral(mistral.tokenizer)
            return cls(tokens, special=markers, eos=tokenizer.eos_token_id if eos is None else eos)
        decode = _decoder_of(tokenizer)
        added = getattr(tokenizer, "added_tokens_decoder", None)
        added = tokenizer.get_added_tokens_decoder() if added is None else added
        special = {token_id for token_id, token in added.items() if token.special}
        spellings = {token_id: spelling for spelling, token_id in tokenizer.get_vocab().items()}
        tokens = [decode(spellings.get(token_id, "")) for token_id in range(max(spellings, default=-1) + 1)]
        for token_id in added if decode is _from_byte_level else special:
            tokens[token_id] = added[token_id].content.encode()
        if eos is None:
            eos = getattr(tokenizer, "eos_token_id", None)
        return cls(tokens, special=special, eos=_end_tokens(tokens, special) if eos is None else eos)

    @classmethod
    def from_gguf(cls, path: str | PathLike[str], *, eos: Iterable[int] | int | None = None) -> Vocabulary:
        """Reads a GGUF file's metadata. `eos` defaults to the file's end tokens and the well-known ones."""
        fields = _tokenizer_fields(path)
        model, spellings = fields.get("model"), fields.get("tokens")
        if model not in _GGUF_DECODERS or not isinstance(spellings, list):
            raise Error(
                f"{path} has no byte-level, SentencePiece or PLaMo vocabulary: its tokenizer is {model!r}"
            )
        kinds = dict(enumerate(fields.get("token_type", ())))
        special = {token_id for token_id, kind in kinds.items() if kind in _GGUF_SPECIAL}
        tokens = [
            spelling.encode() if token_id in special else _GGUF_DECODERS[model](spelling)
            for token_id, spelling in enumerate(spellings)
        ]
        tokens = [
            b"" if kinds.get(token_id) == _GGUF_UNUSED else token for token_id, token in enumerate(tokens)
        ]
        return cls(
            tokens, special=special, eos=_ends_in_gguf(fields, tokens, special) if eos is None else eos
        )

    def id_of(self, text: str) -> int | None:
        """The token that spells exactly this text: a special one if there is one, or else the first."""
        return self._ids.get(text.encode(errors="surrogatepass")) if text else None

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens, {len(self.special):,} special>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Vocabulary, special=self.special, eos=self.eos), (self.tokens,)

    def _checked(self, role: str, given: Iterable[int] | int) -> frozenset[int]:
        try:
            ids = frozenset(map(index, given if isinstance(given, Iterable) else [given]))
        except TypeError as error:
            raise Error(f"{role} must be token ids: {error}") from None
        if outside := [token_id for token_id in ids if not 0 <= token_id < len(self)]:
            raise Error(f"{role} has id {min(outside)}, but the vocabulary has {len(self):,} tokens")
        return ids


def _end_tokens(tokens: Sequence[bytes], special: Iterable[int], known: Iterable[int] = ()) -> set[int]:
    """The `known` ids, and the special tokens whose text is known to end a reply."""
    markers = {tokens[token_id]: token_id for token_id in special}
    ends = {*known, *(token_id for text, token_id in markers.items() if text in _END_TEXTS)}
    if markers.keys() & {b"<|return|>", b"<|flush|>"}:
        ends -= {markers.get(b"<|end|>")}  # In Harmony and Solar Open it ends one message of several.
    if markers.keys() & {b"<|tool_response>", b"<|plamo:eos|>", b'<rfl:parameter name="'}:
        ends -= {markers.get(b"</s>")}  # In Gemma 4, PLaMo and Beam it is only an HTML tag.
    return ends


def _ends_in_gguf(fields: dict[str, Any], tokens: Sequence[bytes], special: set[int]) -> set[int]:
    """The tokens at which llama.cpp ends a reply of this model."""
    declared = {role: fields[key] for role in _GGUF_ENDS if (key := f"{role}_token_id") in fields}
    texts = {text for role in _GGUF_ENDS.keys() - declared.keys() for text in _GGUF_ENDS[role].split()}
    if fields.get("pre") == "flint":  # It ends its turn with the marker of the next role.
        texts |= {"<|user|>", "<|observation|>"}
    # Some files have an end token as an ordinary one. But an ordinary `</s>`, as Qwen has, is an HTML tag.
    wanted = {*map(str.encode, texts), *_END_TEXTS} - {b"</s>"}
    by_text = [token_id for token_id, token in enumerate(tokens) if token in wanted]
    return _end_tokens(tokens, special.union(by_text), [*declared.values(), *by_text])


@cache
def _byte_spellings() -> dict[str, bytes]:
    """The byte that each character stands for in a byte-level tokenizer, by GPT-2's scheme.

    A printable byte stands for itself, and the others take the code points from 256 on.
    """
    printable = [byte for byte in range(0x21, 0x100) if chr(byte).isprintable()]
    others = [byte for byte in range(0x100) if byte not in printable]
    codes = [*zip(printable, printable, strict=True), *enumerate(others, 0x100)]
    return {chr(code): bytes([byte]) for code, byte in codes}


def _from_byte_level(spelling: str) -> bytes:
    spellings = _byte_spellings()
    return b"".join([spellings.get(char) or char.encode() for char in spelling])


def _from_plain(spelling: str) -> bytes:
    """A token is spelled as its text, or else as one byte, like `<0x0A>`."""
    return bytes.fromhex(byte[1]) if (byte := _BYTE(spelling)) else spelling.encode()


def _from_sentencepiece(spelling: str) -> bytes:
    return _from_plain(spelling.replace("▁", " "))


_GGUF_DECODERS: dict[object, Callable[[str], bytes]] = {
    "gpt2": _from_byte_level,
    **dict.fromkeys(("llama", "t5", "gemma4"), _from_sentencepiece),
    **dict.fromkeys(("plamo2", "plamo3"), _from_plain),
}


def _decoder_of(tokenizer: Any) -> Callable[[str], bytes]:
    """The function that turns this tokenizer's spelling of a token into bytes.

    A byte-level tokenizer spells a space `Ġ` and SentencePiece `▁`, so decoding each tells which this is.
    """
    if hasattr(tokenizer, "sp_model"):
        return _from_sentencepiece
    decoder = getattr(getattr(tokenizer, "backend_tokenizer", tokenizer), "decoder", None)
    if decoder is not None and hasattr(decoder, "decode"):
        for space, decode in (("Ġ", _from_byte_level), ("▁", _from_sentencepiece)):
            if decoder.decode(["a", f"{space}b"]) == "a b":
                return decode
    raise Error(f"{type(tokenizer).__name__} is neither a byte-level nor a SentencePiece tokenizer")


def _tokenizer_fields(path: str | PathLike[str]) -> dict[str, Any]:
    keys = {f"tokenizer.ggml.{key}": key for key in _GGUF_KEYS}
    return {keys[key]: value for key, value in read_metadata(path, keys.__contains__).items()}


def _of_mistral(model: Any) -> tuple[list[bytes], list[int]]:
    """The tokens and the special ids of mistral-common's Tekken or SentencePiece model."""
    special = [token_id for token_id in range(model.n_words) if model.is_special(token_id)]
    tokens = [_from_sentencepiece(model.id_to_piece(token_id)) for token_id in range(model.n_words)]
    if hasattr(model, "id_to_byte_piece"):
        tokens[len(special) :] = map(model.id_to_byte_piece, range(len(special), model.n_words))
    return tokens, special
