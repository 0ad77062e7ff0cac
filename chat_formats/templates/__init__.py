"""A whole format from a model's Jinja chat template: parser, grammars and prompts."""

from chat_formats.templates.errors import TemplateError
from peg.errors import missing_extra

try:
    from chat_formats.templates.format import TemplateFormat, from_template
except ImportError as error:
    raise missing_extra("templates", "reading a chat template") from error

__all__ = ["TemplateError", "TemplateFormat", "from_template"]
