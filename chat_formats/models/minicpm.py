"""MiniCPM5. A string that holds `<`, `&` or a line break stands in CDATA. Other values are Python's.

<function name="note"><param name="text"><![CDATA[a < b]]></param><param name="pin">True</param></function>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_END, CHATML_HEADER, think
from peg.dialect import KINDS, PYTHON


@define("minicpm5", stop=CHATML_END, turn_headers=CHATML_HEADER)
def minicpm5(p: ChatBuilder) -> Reply:
    quote = '"' | p.parse_only("'")  # The model also puts names in single quotes.
    opener, closer = quote + ">", p.token("</param>")
    arguments = p.tag_arguments(
        p.marker(p.token("<param"), " name=", quote),
        opener,
        closer,
        wrappings=[(KINDS, opener, closer), (["string"], quote + "><![CDATA[", "]]>" + closer)],
        end=p.token("</function>"),
        not_in_key="<>'",
        dialect=PYTHON,
    )
    call = p.call(p.marker(p.token("<function"), " name=") + quote + p.name("'") + quote + ">", arguments)
    return p.reply(p.calls(call, between="\n"), reasoning=think(p))
