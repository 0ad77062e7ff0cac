"""Makes the `signature` of a thinking block in Anthropic's API. Ours proves nothing, and is never checked.

It is needed because clients drop a thinking block without one from the history. If a request asks that
thinking be omitted from the response, the signature carries the text, so that the model gets it back in the
next turn.
"""

from base64 import b64decode, b64encode
from hashlib import sha256

_CARRIER = "thinking"
"""How a signature that carries thinking begins. Eight letters keep the whole of it valid Base64."""


def digest_of(thinking: str) -> str:
    return b64encode(sha256(thinking.encode(errors="surrogatepass")).digest()).decode()


def carrying(thinking: str) -> str:
    return _CARRIER + b64encode(thinking.encode(errors="surrogatepass")).decode()


def carried_by(signature: object) -> str:
    """The thinking that `carrying` was given. It is empty for any other signature, such as Anthropic's."""
    if not isinstance(signature, str) or not signature.startswith(_CARRIER):
        return ""
    try:
        return b64decode(signature.removeprefix(_CARRIER)).decode(errors="surrogatepass")
    except ValueError:
        return ""
