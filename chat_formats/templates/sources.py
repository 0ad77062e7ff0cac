"""Finds a chat template and its special tokens in a text, a model's files or a tokenizer."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

from chat_formats.prompt import added_tokens_of, special_among
from chat_formats.templates.errors import TemplateError
from peg.errors import Error
from peg.gguf_header import is_gguf, read_metadata

_DEFAULT, _TOOL_USE = "default", "tool_use"
_GGUF_TEMPLATE = "tokenizer.chat_template"
_GGUF_TOKENS, _GGUF_TYPES = "tokenizer.ggml.tokens", "tokenizer.ggml.token_type"
_GGUF_CONTROL, _GGUF_USER_DEFINED = 3, 4
_ADDS_BOS, _GGUF_ADDS_BOS = "add_bos_token", "tokenizer.ggml.add_bos_token"
_GGUF_KIND = "general.type"  # Projectors, adapters and importance matrices are GGUF files too.
_DRAFTS = ("mtp-", "eagle3-", "dflash-", "dspark-")  # How llama.cpp names the draft models beside a model.
_ADDED = "added tokens"
"""The key under which a config has each added token's text, and whether the tokenizer calls it special."""

Config = dict[str, Any]
"""A dict like that in `tokenizer_config.json`, with `chat_template` and tokens such as `eos_token`."""


@frozen
class TemplateSource:
    """All that a format is derived from. It is hashable, so that equal templates can share one format."""

    text: str
    tokens: tuple[tuple[str, str], ...] = ()
    """Variables such as `bos_token`, with their texts."""
    without_tools: str | None = None
    """The template for requests without tools, if the model has a separate one."""
    added_tokens: frozenset[str] = frozenset()
    """The special tokens of the model's tokenizer, if the source has them."""
    adds_bos: bool = False
    """The model's files say that its tokenizer puts `bos_token` before a text."""


def load(source: object, name: str | None, tokens: Mapping[str, str | None]) -> TemplateSource:
    """Reads a source of `from_template`, and picks the template of this `name` or else the one for tools.

    The given `tokens` override those that come with the template.
    """
    config = _config(source)
    known = {**_tokens(config), **_tokens(tokens)}
    templates = _by_name(config.get("chat_template"))
    if not templates:
        place = os.fspath(source) if isinstance(source, os.PathLike) else f"this {type(source).__name__}"
        advice = "; name its format: mistral-nemo, mistral-small or ministral3" if "Mistral" in place else ""
        raise TemplateError(f"{place} holds no chat template{advice}")
    chosen = name or next((key for key in (_TOOL_USE, _DEFAULT) if key in templates), None)
    if chosen is None and len(templates) == 1:
        (chosen,) = templates
    if chosen not in templates:
        raise TemplateError(f"name must be one of the templates {', '.join(templates)}, not {name!r}")
    without_tools = templates.get(_DEFAULT) if name is None and chosen == _TOOL_USE else None
    added = special_among(tuple(config.get(_ADDED, ()))).texts
    added |= frozenset(known.values()) if added else frozenset()
    adds_bos = config.get(_ADDS_BOS) is True
    return TemplateSource(templates[chosen], tuple(sorted(known.items())), without_tools, added, adds_bos)


def _config(source: object) -> Config:
    if isinstance(source, str):
        return _from_text(source)
    if isinstance(source, os.PathLike):
        try:
            return _from_path(Path(source))
        except (OSError, ValueError) as error:
            raise TemplateError(f"{os.fspath(source)} cannot be read: {error}") from None
    if hasattr(source, "chat_template"):
        tokenizer = getattr(source, "tokenizer", source)  # A processor holds one.
        tokens = {**getattr(tokenizer, "special_tokens_map", {}), _ADDED: added_tokens_of(tokenizer)}
        return {**tokens, "chat_template": source.chat_template}
    raise TemplateError(f"a template is Jinja text, a path or a tokenizer, not {type(source).__name__}")


def _from_text(text: str) -> Config:
    if re.match(r'\ufeff?\s*\{\s*"', text) and '"chat_template"' in text:
        raise TemplateError("this text is a JSON file, not a template: pass the file as a pathlib.Path")
    if text.strip() and "{{" not in text and "{%" not in text:
        raise TemplateError(
            f"{text[:200]!r} is not Jinja. A str is the template's text: pass a path as a pathlib.Path"
        )
    return {"chat_template": text}


def _from_path(path: Path) -> Config:
    if path.is_dir():
        return _from_folder(path)
    if is_gguf(path):
        return _from_gguf(path)
    if path.suffix.lower() == ".json":
        config = _with_added_tokens(_read_json(path), path.parent)
        return config if config.get("chat_template") else {**config, **_template_files(path.parent)}
    if path.name == "chat_template.jinja":
        return {**_configs(path.parent), "chat_template": _read(path)}
    return {"chat_template": _read(path)}


def _from_folder(folder: Path) -> Config:
    config = {**_configs(folder), **_template_files(folder)}
    return config if "chat_template" in config else _from_model_in(folder) or config


def _from_model_in(folder: Path) -> Config | None:
    """The first GGUF file that is a model with a template. A damaged file is an error if there is none."""
    errors = []
    files = (path for path in folder.iterdir() if path.suffix.lower() == ".gguf")
    for path in sorted(files, key=lambda path: (path.name.lower().startswith(_DRAFTS), path)):
        try:
            if (config := _from_gguf(path))["chat_template"] and config[_GGUF_KIND] == "model":
                return config
        except TemplateError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return None


def _configs(folder: Path) -> Config:
    """The JSON configuration files of a model's folder, merged into one dict."""
    paths = [folder / f"{name}.json" for name in ("special_tokens_map", "chat_template", "tokenizer_config")]
    configs = [_read_json(path) for path in paths if path.is_file()]
    return _with_added_tokens({key: it for config in configs for key, it in config.items() if it}, folder)


def _with_added_tokens(config: Config, folder: Path) -> Config:
    """Older configs list them. Newer ones leave that to `tokenizer.json`, which is slower to read."""
    entries: Any = ()
    if isinstance(listed := config.get("added_tokens_decoder"), dict):
        entries = listed.values()
    else:
        # A clone without Git LFS has only a pointer in the file's place. The template does not need it.
        with suppress(OSError, ValueError, TemplateError):
            entries = _read_json(folder / "tokenizer.json").get("added_tokens") or ()
    texts = (it for it in entries if isinstance(it, dict) and isinstance(it.get("content"), str))
    return config | {_ADDED: [(it["content"], bool(it.get("special"))) for it in texts]}


def _template_files(folder: Path) -> Config:
    """The `.jinja` files of a model's folder, by their names."""
    paths = {path.stem: path for path in sorted(folder.glob("additional_chat_templates/*.jinja"))}
    paths[_DEFAULT] = folder / "chat_template.jinja"
    templates = {name: _read(path) for name, path in paths.items() if path.is_file()}
    return {"chat_template": templates} if templates else {}


def _read(path: Path) -> str:
    data = path.read_bytes()
    return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")


def _read_json(path: Path) -> Config:
    try:
        config = json.loads(_read(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise TemplateError(f"{path} is not JSON: {error}") from None
    if not isinstance(config, dict):
        raise TemplateError(f"{path} must hold a JSON object")
    return config


def _from_gguf(path: Path) -> Config:
    keys = {name: f"tokenizer.ggml.{name}_id" for name in ("bos_token", "eos_token")}
    wanted = (_GGUF_TEMPLATE, _GGUF_TOKENS, _GGUF_TYPES, _GGUF_ADDS_BOS, _GGUF_KIND, *keys.values())
    try:
        fields = read_metadata(path, lambda key: key.startswith(wanted))
    except Error as error:
        raise TemplateError(str(error)) from None
    tokens = dict(enumerate(fields.get(_GGUF_TOKENS, ())))
    kinds = zip(tokens.values(), fields.get(_GGUF_TYPES, ()), strict=False)
    added = [
        (text, kind == _GGUF_CONTROL) for text, kind in kinds if kind in (_GGUF_CONTROL, _GGUF_USER_DEFINED)
    ]
    return {
        "chat_template": gguf_templates(fields),
        _ADDED: added,
        _ADDS_BOS: fields.get(_GGUF_ADDS_BOS),
        _GGUF_KIND: fields.get(_GGUF_KIND, "model"),
        **{name: tokens.get(fields.get(key, -1)) for name, key in keys.items()},
    }


def gguf_templates(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The chat templates in the metadata of a GGUF file, by their names."""
    return {
        key.removeprefix(_GGUF_TEMPLATE).removeprefix(".") or _DEFAULT: text
        for key, text in metadata.items()
        if key == _GGUF_TEMPLATE or key.startswith(f"{_GGUF_TEMPLATE}.")
    }


def _by_name(templates: object) -> dict[str, str]:
    """Brings `chat_template`, which may be one text, a list or a dict, into a dict of texts by name."""
    if isinstance(templates, list):
        entries = [entry for entry in templates if isinstance(entry, dict)]
        templates = {str(entry.get("name")): entry.get("template") for entry in entries}
    named = templates if isinstance(templates, dict) else {_DEFAULT: templates}
    return {
        name: text.removeprefix("\ufeff").replace("\r\n", "\n")
        for name, text in named.items()
        if isinstance(text, str) and text.strip()
    }


def _tokens(config: Mapping[str, Any]) -> dict[str, str]:
    """The special tokens of a config, each of which is a text or `{"content": text}`."""
    texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in config.items()}
    return {key: text for key, text in texts.items() if key.endswith("_token") and isinstance(text, str)}
