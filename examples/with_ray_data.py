"""The work of `peg-gbnf parse --jsonl` on Ray Data. RAY_ADDRESS names a cluster; without one, Ray is local.

    python examples/with_ray_data.py PARSER.json REPLIES.jsonl OUTPUT_FOLDER

PARSER.json comes from `peg-gbnf export`. Each line of REPLIES.jsonl is an object with a `reply`.
"""

import json
import sys
from pathlib import Path

import ray

import chat_formats


def parse(batch, parser):
    messages = [parser.parse(reply) for reply in batch["reply"]]
    # As text, since Arrow wants the same fields in every row.
    as_json = [json.dumps(message.to_openai()) for message in messages]
    return batch | {"status": [message.status.value for message in messages], "message": as_json}


if __name__ == "__main__":
    document, replies, output = sys.argv[1:]
    parser = chat_formats.ChatParser.from_json(Path(document).read_bytes())
    ray.data.read_json(replies).map_batches(parse, fn_kwargs={"parser": parser}).write_json(output)
