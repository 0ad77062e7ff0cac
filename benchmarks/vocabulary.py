"""Times `Vocabulary.from_gguf` on a file as large as Gemma 4's, or on the files given.

python -m benchmarks.vocabulary [MODEL.gguf...]
"""

import sys
import tempfile
import time
from pathlib import Path

import gguf

import peg

TOKENS = 2**18


def write_sample(path: Path) -> Path:
    """The merges are there to be skipped."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list([f"Ġ{n}" for n in range(TOKENS)])
    writer.add_token_types([gguf.TokenType.NORMAL] * TOKENS)
    writer.add_token_merges([f"Ġ {n}" for n in range(2 * TOKENS)])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for path in [*map(Path, sys.argv[1:])] or [write_sample(Path(folder, "sample.gguf"))]:
            start = time.process_time()
            count = len(peg.Vocabulary.from_gguf(path))
            print(f"| {path.name} | {count:,} tokens | {time.process_time() - start:.2f} s |")
