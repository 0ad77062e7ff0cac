"""Makes the parts of a message's content, for both the readers of requests and the writer of prompts."""

import re

from chat_formats.tools import Json

_WORD = re.compile("[A-Za-z_]{1,32}")


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def name_of_part(kind: str) -> str:
    """A word for a type of part, such as `image` for `image_url` and for `input_image`."""
    word = _WORD.search(kind.removeprefix("input_").removesuffix("_url"))
    return word[0] if word else "part"


def omitted(kind: str) -> Json:
    """The placeholder for a part of this type, which the model cannot be given."""
    return text_part(f"[{name_of_part(kind)} omitted]")
