"""ReAct, which has only words for markers. A reply is one of these two.

Thought: I need the weather.
Action: get_weather
Action Input: {"city": "Paris"}

Thought: Now I know.
Final Answer: It is sunny.
"""

import chat_formats


@chat_formats.define("react", stop="\nObservation:")
def react(p):
    call = p.call(head="Action: " + p.name() + "\nAction Input: ", body=p.json_arguments())
    return p.reply(
        p.calls(call, parallel=False),
        reasoning=p.span("Thought: "),  # It has no closer: whatever comes next ends it.
        content=p.span("Final Answer: "),
        calls_after_content=False,
    )
