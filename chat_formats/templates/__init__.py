"""A whole format from a model's Jinja chat template: parser, grammars and prompts."""

from chat_formats.templates.errors import TemplateError
from chat_formats.templates.format import TemplateFormat, from_template

__all__ = ["TemplateError", "TemplateFormat", "from_template"]
