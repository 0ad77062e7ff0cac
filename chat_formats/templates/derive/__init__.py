"""Works out a model's syntax by rendering made-up conversations and comparing the results.

The conversations, called probes, hold placeholder words. If a message with the reasoning `Zqthought` and
the content `Zqtext` is rendered as `<think>Zqthought</think>Zqtext`, the text around the placeholders shows
that reasoning stands between `<think>` and `</think>`.

Start at `derivation.derive`, which runs these steps:

1. `inputs` finds the variables and the shape of messages that the template needs.
2. `replies` finds where the assistant's turn begins and ends, and cuts the reply out of a rendering.
3. `reasoning` finds the markers of reasoning.
4. `answers` finds the markers of content and, with `calls`, `arguments` and `indentation`, those of calls.
5. `recognition` looks for a named format that writes the same calls, and prefers its definition.
6. `verification` checks that fresh renderings parse back to their messages. Only a plain call is checked at
   once, and the others when the warnings are asked for.

The steps share `probes`, which renders the conversations, and `diff`, which compares texts. `summary` shows
the result to a person.
"""
