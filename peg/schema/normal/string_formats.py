"""The string formats that a grammar enforces, each as a pattern.

Where validators differ, a pattern holds what all of them accept: no leap second and no year 0.
Some patterns also leave out rare forms that would cost many rules. A comment at each says which.
"""

from peg.automata import Dfa, from_pattern

_HEX = "[0-9A-Fa-f]"

_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_FOURFOLD = "(?:0[48]|[2468][048]|[13579][26])"
_MONTH_AND_DAY = (
    r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_DATE = rf"(?:{_YEAR}-{_MONTH_AND_DAY}|(?:\d\d{_FOURFOLD}|{_FOURFOLD}00)-02-29)"
_HOUR_AND_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_HOUR_AND_MINUTE}:[0-5]\d(?:\.\d+)?(?:[Zz]|[+-]{_HOUR_AND_MINUTE})"

# Any unit may be skipped, as ISO 8601 allows and as libraries write: PT1H30S.
_DURATION = r"P(?:\d+W|(?!$)(?:\d+Y)?(?:\d+M)?(?:\d+D)?(?:T(?!$)(?:\d+H)?(?:\d+M)?(?:\d+S)?)?)"

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"


def _hexadecimal_ipv6() -> str:
    def up_to(groups: int) -> str:
        return f"(?:{_GROUP}(?::{_GROUP}){{0,{groups - 1}}})?" if groups else ""

    shortened = [f"{':'.join([_GROUP] * before)}::{up_to(7 - before)}" for before in range(8)]
    return f"(?:{'|'.join([':'.join([_GROUP] * 8), *shortened])})"


# An IPv4 address may end an IPv6 one only after the prefixes that are in use for that, such as `::ffff:`.
_IPV6 = f"{_hexadecimal_ipv6()}|(?:::(?:[Ff]{{4}}:(?:0:)?)?|64:[Ff]{{2}}9[Bb]::){_IPV4}"

_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
# An email address has no quoted local part, and no IP address in place of its domain.
_EMAIL = rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})*"
# Counting each label and the whole would take 30,000 states, so the later labels share 63 characters.
_HOSTNAME = rf"(?![^.]{{64}}){_LABEL}(?:\.(?!.{{64}}){_LABEL}(?:\.{_LABEL})*)?"

_PERCENT = f"%{_HEX}{{2}}"
_INTERNATIONAL = (
    r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\u{10000}-\u{1fffd}\u{20000}-\u{2fffd}\u{30000}-\u{3fffd}"
)


def _uri(*, letters: str = "", relative: bool = False) -> str:
    """The pattern for a URI of RFC 3986, which may also hold `letters`. An IPv6 host is in hexadecimal."""

    def character(punctuation: str) -> str:
        return f"(?:[A-Za-z0-9{letters}._~!$&'()*+,;={punctuation}-]|{_PERCENT})"

    host = rf"(?:\[{_hexadecimal_ipv6()}\]|{character('')}*)"
    path = f"{character(':@/')}*"
    with_authority = rf"//(?:{character(':')}*@)?{host}(?::\d*)?(?:/{path})?"
    scheme = "[A-Za-z][A-Za-z0-9+.-]*:"
    ending = rf"(?:\?{character(':@/?')}*)?(?:#{character(':@/?')}*)?"
    forms = [f"(?:{scheme}){'?' if relative else ''}{with_authority}"]
    forms.append(f"{scheme}/?(?:{character(':@')}{path})?")
    if relative:
        forms.append(f"{character('@')}+(?:/{path})?|(?:/(?:{character(':@')}{path})?)?")
    return f"(?:{'|'.join(forms)}){ending}"


_NAME_CHARACTER = rf"(?:\w|{_PERCENT})"
_VARIABLE = rf"{_NAME_CHARACTER}(?:\.?{_NAME_CHARACTER})*(?::[1-9]\d{{0,2}}|\*)?"
_URI_TEMPLATE = (
    rf"(?:[!#$&(-;=?-\[\]_a-z~{_INTERNATIONAL}]|{_PERCENT}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)
_JSON_POINTER = "(?:/(?:[^/~]|~[01])*)*"

_PATTERNS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[Tt]{_TIME}",
    "duration": _DURATION,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "email": _EMAIL,
    "hostname": _HOSTNAME,
    "ipv4": _IPV4,
    "ipv6": _IPV6,
    "uri": _uri(),
    "uri-reference": _uri(relative=True),
    "iri": _uri(letters=_INTERNATIONAL),
    "iri-reference": _uri(letters=_INTERNATIONAL, relative=True),
    "uri-template": _URI_TEMPLATE,
    "json-pointer": _JSON_POINTER,
    "relative-json-pointer": rf"(?:0|[1-9]\d*)(?:#|{_JSON_POINTER})",
}


def format_automaton(name: str) -> Dfa | None:
    """The strings of a format, or None if it is not known."""
    return from_pattern(f"^(?:{_PATTERNS[name]})$") if name in _PATTERNS else None
