"""gpt-oss, whose reply is a row of messages, each with a channel and perhaps a recipient.

<|channel|>analysis<|message|>I need the weather.<|end|><|start|>assistant
    to=functions.get_weather<|channel|>commentary json<|message|>{"city": "Paris"}
<|channel|>final<|message|>It is sunny.
"""

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.format import ChatFormat
from chat_formats.request import Request, Start
from chat_formats.syntax import JSON, NAME, Calls, Content, NamedCall, Reasoning, Syntax
from chat_formats.syntax.calls import json_arguments
from chat_formats.syntax.markers import NOT_IN_NAME, Markers
from chat_formats.syntax.reading import ReplyReader
from chat_formats.syntax.values import Values
from peg import Parser

HEADER, END, CALL = "<|start|>assistant", "<|end|>", "<|call|>"
CHANNEL, CONSTRAIN, MESSAGE = "<|channel|>", "<|constrain|>", "<|message|>"
TO, NAMESPACE = " to=", "functions."


class Harmony(Syntax):
    def read(self, p: ChatBuilder, request: Request) -> Parser:
        m = Markers(p)
        reply = ReplyReader(m, self, request)
        reply.check_names()
        # The model may name a channel twice, or write a stray `commentary` first: the last one counts.
        channels = {name: m.loose(CHANNEL + name) + m.gap for name in ("analysis", "commentary", "final")}
        stray = p.optional(channels["commentary"] + p.peek(p.token(CHANNEL)))
        kind = p.optional(p.token(CONSTRAIN) + m.gap) + p.chars("[A-Za-z]", 0, 16) + m.gap
        channel = p.repeat(p.choice(*channels.values()), 0, 2)
        thinks = stray + channels["analysis"] + p.token(MESSAGE)
        to_itself = p.optional(channel + f"{TO.strip()}assistant" + m.gap + p.peek(channels["final"]))
        speaks = to_itself + stray + (channels["final"] | channels["commentary"]) + kind + p.token(MESSAGE)
        # Built-in tools have no namespace. The recipient stands before the channel or after it.
        name = p.optional(NAMESPACE) + p.tool_name(m.all_but(NOT_IN_NAME, 1, m.longest_name))
        calls = (
            channel
            + p.optional("json" + m.gap)
            + TO.strip()
            + name
            + m.gap
            + channel
            + kind
            + p.token(MESSAGE)
        )

        ends = [p.token(END), p.optional(p.token(CALL)) + m.loose(HEADER)]
        if request.reads_calls:  # If not, the channel of a call must stay in the content with it.
            ends.append(p.optional(" ") + (thinks | speaks | calls))
        thought_ends = ends if request.reasoning_budget is None else ends[:1]
        thought = reply.thought(thought_ends) + p.peek(p.choice(*thought_ends))
        text = reply.text(ends)
        answer = m.newlines + text
        if request.answer_schema is not None:
            answer = p.optional(reply.json_answer(ends)) + answer
        messages = [thinks + p.cut() + m.newlines + thought, speaks + p.cut() + answer]
        if request.reads_calls:
            arguments = json_arguments(Values(m, JSON, "value"), p)
            messages.append(p.tool(calls + p.cut() + m.space + arguments) + m.newlines + text)
        message = m.space + p.choice(*messages)
        begun = {
            Start.REASONING: m.newlines + thought,
            Start.MID_REASONING: thought,
            Start.CONTENT: answer,
            Start.MID_CONTENT: text,
        }
        between = p.choice(*ends[:2]) + p.cut() + (message | answer)
        first = begun.get(request.start, message | answer)
        return first + p.zero_or_more(between | message) + (p.end() | reply.turn_end)


SYNTAX = Harmony(
    [
        Calls(NamedCall((TO + NAMESPACE, NAME, f"{CHANNEL}commentary json{MESSAGE}")), parallel=False),
        # The template writes the form above, and the model more often this one.
        Calls(
            NamedCall((f"{CHANNEL}commentary{TO}{NAMESPACE}", NAME, f" {CONSTRAIN}json{MESSAGE}")),
            parallel=False,
        ),
    ],
    Reasoning(f"{CHANNEL}analysis{MESSAGE}", END + HEADER),
    Content(f"{CHANNEL}final{MESSAGE}", before_calls=END + HEADER, aside=f"{CHANNEL}commentary{MESSAGE}"),
)

FORMATS = [ChatFormat("gpt-oss", SYNTAX, stop=["<|return|>", CALL], turn_headers=HEADER)]
