"""The names that other servers have for the formats."""

import json

import pytest

import chat_formats
from chat_formats import ChatFormat, RequestError, registry
from chat_formats.models import MODULES
from chat_formats.models.aliases import ALIASES
from chat_formats.syntax import Syntax
from tests.support import outside

PEERS = json.loads((outside.data_folder() / "next" / "peer-names.json").read_bytes())
MEANINGS = {alias: name for names in PEERS.values() for alias, name in names.items()}
# These have had formats of their own since that list was made.
MEANINGS |= {"deepseek_v41": "deepseek-v4.1", "deepseekv41": "deepseek-v4.1", "ergo": "ergo"}


@pytest.mark.parametrize("alias", [alias for alias, name in MEANINGS.items() if name])
def test_a_peers_name_gives_the_format(alias):
    assert chat_formats.get(alias.upper()).name == MEANINGS[alias]


@pytest.mark.parametrize("alias", [alias for alias, name in MEANINGS.items() if not name])
def test_a_name_without_a_format_says_why(alias):
    with pytest.raises(RequestError, match="parser of that name"):
        chat_formats.get(alias)


def test_an_alias_is_no_name():
    assert not ALIASES.keys() & MODULES.keys()


def test_an_unknown_name_suggests_aliases_too():
    with pytest.raises(RequestError, match="nearest are qwen3_xml"):
        chat_formats.get("qwen_xml")


@pytest.mark.parametrize("name", ["mistral", "olmo3", "qwen3", "hf"])
def test_a_registered_name_wins(name, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    mine = chat_formats.register(ChatFormat(name, Syntax()))
    assert chat_formats.get(name) is mine
    assert chat_formats.get("olmo3-think") is not mine
