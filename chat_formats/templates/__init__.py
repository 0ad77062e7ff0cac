"""A whole format from a model's Jinja chat template: parser, grammars and prompts.

`from_template` finds the template's text (`sources`) and works out the model's syntax from it (`derive`). The
format that it returns also writes prompts (`render`) and rows of ids (`rollouts`). The template always runs
in the `sandbox`.
"""

from chat_formats.templates.errors import TemplateError
from chat_formats.templates.format import TemplateFormat, from_template
from chat_formats.templates.rollouts.rollout import Rollout, Row

__all__ = ["Rollout", "Row", "TemplateError", "TemplateFormat", "from_template"]
