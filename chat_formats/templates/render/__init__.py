"""Brings a request into the shape that a template reads, so that the prompt loses nothing of it.

`TemplateFormat.render` nests three steps. The outer two may render several times to find what works.

1. `tools` finds a form of the tools that the template can print.
2. `conversation` finds an arrangement of the messages from which the template drops nothing.
3. `message_shape` puts each field of a message where this template looks for it.
"""
