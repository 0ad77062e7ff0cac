"""Brings a request into the shape that a template reads, so that the prompt loses nothing of it.

`renderer` takes a conversation through these, in order:

1. `messages` gives it one plain shape, and `marking` marks its data, so that text stays text.
2. `results` pairs each call with its result, and gives both an id that the template takes.
3. `answer_format` and `switches` say what is asked of the reply, and `media` places images and the like.
4. `turns` rearranges the turns, by those steps that this template needs.
5. `message_shape` and `tools` put each field where the template looks for it.

`losses` then checks that the prompt lacks nothing.
"""
