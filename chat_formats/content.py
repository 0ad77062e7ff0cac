"""The parts of a message's content, as the readers of requests and the writer of prompts both make them."""

from chat_formats.tools import Json

_LONGEST_NAME = 32


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def name_of_part(kind: str) -> str:
    """A word for a type of part, such as `image` for `image_url` and for `input_image`."""
    return kind.removeprefix("input_").removesuffix("_url")[:_LONGEST_NAME]


def omitted(kind: str) -> Json:
    """The placeholder for a part of this type, which the model cannot be given."""
    return text_part(f"[{name_of_part(kind)} omitted]")
