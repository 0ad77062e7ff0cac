"""`Vocabulary`, judged by the tokenizers that it is read from."""

import pickle
from pathlib import Path

import gguf
import pytest

from peg.errors import Error
from peg.vocabulary import Vocabulary
from tests.support import llama_cpp, outside
from tests.support.gguf_files import write_metadata

TEXT = "a naïve 漢字\n\t😀 <mark▁é> twice  over</s>"


def byte_level(tokenizers):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(initial_alphabet=alphabet, vocab_size=270, show_progress=False)
    tokenizer.train_from_iterator([TEXT], trainer)
    return tokenizer


def sentencepiece(tokenizers):
    pieces = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "ï", "n", "▁n"]
    model = tokenizers.models.BPE(
        {piece: n for n, piece in enumerate(pieces)}, [("▁", "n")], byte_fallback=True
    )
    tokenizer, decoders = tokenizers.Tokenizer(model), tokenizers.decoders
    tokenizer.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    return tokenizer


@pytest.mark.parametrize("wrapped", [False, True], ids=["tokenizers", "transformers"])
@pytest.mark.parametrize("make", [byte_level, sentencepiece])
def test_from_tokenizer(make, wrapped):
    tokenizer = make(outside.module("tokenizers"))
    tokenizer.add_special_tokens(["</s>", "<mark▁é>"])
    ids = tokenizer.encode(TEXT).ids
    if wrapped:
        tokenizer = outside.module("transformers").PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, eos_token="</s>"
        )
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert b"".join(vocabulary.tokens[token] for token in ids).decode() == TEXT
    assert vocabulary.eos == {ids[-1]}
    assert vocabulary.special == {ids[-1], vocabulary.id_of("<mark▁é>")}
    assert Vocabulary.from_tokenizer(tokenizer, eos=[1, 2]).eos == {1, 2}


def test_from_byte_level_gguf(tmp_path):
    tokens = [bytes([byte]) for byte in range(256)] + [
        " é\n".encode(),
        "<é>".encode(),
        b"<|im_end|>",
        b"<stop>",
    ]
    llama_cpp.write_gguf(tmp_path / "model.gguf", tokens, [257, 258, 259], 259)
    vocabulary = Vocabulary.from_gguf(tmp_path / "model.gguf")
    assert (vocabulary.tokens, vocabulary.special) == (tuple(tokens), {257, 258, 259})
    assert vocabulary.eos == set(llama_cpp.Engine(tokens, [257, 258, 259], 259).eos)


def from_gguf(folder, model, kinds, **fields):
    """The vocabulary of a file with these tokens. `kinds` maps each to the name of its type."""
    types = [gguf.TokenType[kind].value for kind in kinds.values()]
    fields |= {"model": model, "tokens": [*kinds], "token_type": types}
    named = {f"tokenizer.ggml.{key}": value for key, value in fields.items()}
    return Vocabulary.from_gguf(write_metadata(folder / "model.gguf", named))


@pytest.mark.parametrize(("model", "word"), [("llama", " é"), ("plamo2", "▁é"), ("plamo3", "▁é")])
def test_from_a_gguf_file_with_byte_tokens(tmp_path, model, word):
    kinds = {"<a▁b>": "CONTROL", "<0xE6>": "BYTE", "▁é": "NORMAL", "[PAD3]": "UNUSED"}
    assert from_gguf(tmp_path, model, kinds).tokens == ("<a▁b>".encode(), b"\xe6", word.encode(), b"")


@pytest.mark.parametrize(
    ("markers", "ends"),
    [
        (["<turn|>", "<eos>", "<|tool_response>", "</s>"], {0, 1, 2}),
        (["<|flush|>", "<|calls|>", "<|end|>"], {0, 1}),
        (["<|ifm|endoftext|>", "<|ifm|im_end|>", "<|ifm|im_start|>"], {0, 1}),
        (["<|plamo:eos|>", "</s>", "<|plamo:file_separator|>"], {0, 2}),
        (["<|im_end|>", "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>", "<|fim_prefix|>"], {0, 1, 2, 3}),
        (["<|endoftext|>", "<|user|>"], {0}),
    ],
)
def test_the_end_tokens_are_those_of_llama_cpp(tmp_path, markers, ends):
    assert from_gguf(tmp_path, "gpt2", dict.fromkeys(markers, "CONTROL"), eos_token_id=0).eos == ends


@pytest.mark.parametrize(
    ("kinds", "fields", "ends"),
    [
        ({"<|im_end|>": "NORMAL", "</s>": "NORMAL"}, {}, {0}),
        ({"<|file_sep|>": "CONTROL", "<next>": "CONTROL"}, {"fim_sep_token_id": 1}, {1}),
        ({"<|user|>": "CONTROL", "<|assistant|>": "CONTROL"}, {"pre": "flint"}, {0}),
    ],
)
def test_what_else_a_file_says_of_its_end_tokens(tmp_path, kinds, fields, ends):
    assert from_gguf(tmp_path, "gpt2", kinds, **fields).eos == ends


def test_a_gguf_file_that_is_cut_anywhere_is_refused(tmp_path):
    llama_cpp.write_gguf(path := tmp_path / "model.gguf", [b"a", b"<e>"], [1], 1)
    data = path.read_bytes()
    for size in range(0, len(data), 7):
        path.write_bytes(data[:size])
        with pytest.raises(Error, match="cannot be read as GGUF"):
            Vocabulary.from_gguf(path)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["tekken_240911.json", "mistral_instruct_tokenizer_240323.model.v3"])
def test_from_mistrals_own_tokenizers(file):
    folder = Path(outside.module("mistral_common").__file__).with_name("data")
    tokenizer = outside.module("transformers").MistralCommonBackend(folder / file)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    spelled = b"".join(vocabulary.tokens[token] for token in tokenizer.encode(TEXT, add_special_tokens=False))
    assert spelled.decode().lstrip() == TEXT.replace("▁", "▁" if "tekken" in file else " ")
    assert vocabulary.id_of("[TOOL_CALLS]") in vocabulary.special and vocabulary.eos == {2}


def test_id_of_prefers_a_special_token():
    vocabulary = pickle.loads(pickle.dumps(Vocabulary([b"<a>", b"x", b"<a>", b"x", b""], special=[2], eos=4)))
    assert [vocabulary.id_of(text) for text in ("<a>", "x", "y", "", "\ud800")] == [2, 1, None, None, None]
    assert vocabulary.eos == {4}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Vocabulary(None), "tokens must be a list of bytes, not NoneType"),
        (lambda: Vocabulary([b"a", "b"]), "token 1 must be bytes"),
        (lambda: Vocabulary([b"a"], eos=[1]), "eos has id 1"),
        (lambda: Vocabulary([b"a"], special=["a"]), "special must be token ids"),
        (lambda: Vocabulary.from_tokenizer("gpt2"), "neither a byte-level"),
        (lambda: Vocabulary.from_gguf(__file__), "cannot be read as GGUF"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(Error, match=message):
        make()
