"""The slips that models make, as rewritings of a sound reply. Each applies wherever its pattern is found."""

import re

_CLOSER = r"</(?:(?:\w+:|｜\w+｜)?parameter|param|arg_value|param_value)>"

SLIPS = {
    "a closing brace is missing": (r"\}(?!.*\})", ""),
    "a closing brace too many": (r"\}(?!.*\})", "}}"),
    "the object is closed early": (r', "days"', '}, "days"'),
    "the object is written twice": (r'\{"city[^}]*\}', r"\g<0>\g<0>"),
    "a trailing comma": (r"3(?=[})])", "3,"),
    "a bare key": (r'"(city|days)":', r"\1:"),
    "single quotes": (r'(?<!key=)"(Oslo|city|days)"', r"'\1'"),
    "a comma is missing": (r', (?="days")', " "),
    "another key for the arguments": (r'"(arguments|parameters)"', '"args"'),
    "another key for the name": (r'"(name|tool_name)":', '"tool":'),
    "flat arguments": (r'"(?:arguments|parameters)": \{([^}]*)\}', r"\1"),
    "wrapped arguments": (r'\{"city[^}]*\}', r'{"arguments": \g<0>}'),
    "the name in capitals": ("forecast", "Forecast"),
    "the name with a prefix": (r"(?<![.\w])forecast|(?<=function=)forecast", "tools.forecast"),
    "a value's closer is missing": (_CLOSER, ""),
    "the line of a value's closer is missing": (rf"(?<=\n){_CLOSER}\n", ""),
    "a value's closer is misspelt": (r"</(param|arg_val)\w+>", r"</\1>"),
    "a value's closer has a space": (r"(</[^<>]*(?:parameter|arg_value))>", r"\1 >"),
    "a key without its quotes": (r'name="(city|days)"', r"name=\1"),
    "a tag without its prefix": (r"｜DSML｜(?=parameter)", ""),
    "a closing parenthesis too many": (r"3\)", "3))"),
    "a closing parenthesis is missing": (r"3\)", "3"),
    "a closer is named after its key": (rf"(Oslo\n?){_CLOSER}", r"\1</city>"),
    "a key in quotes": (r"(?<=parameter=)(city|days)", r'"\1"'),
    "an attribute in single quotes": (r'name="(\w+)"', r"name='\1'"),
    "ASCII bars": ("｜", "|"),
    "a number as a string": (r'(?<="days": )3|(?<=days=)3', '"3"'),
}


def damaged(reply, slip, rng):
    """The reply with the slip in one place, or `None` if its format cannot have it."""
    pattern, replacement = SLIPS[slip]
    if slip == "ASCII bars":
        return reply.replace(pattern, replacement) if pattern in reply else None
    if not (places := [*re.finditer(pattern, reply, re.DOTALL)]):
        return None
    found = rng.choice(places)
    return reply[: found.start()] + found.expand(replacement) + reply[found.end() :]
