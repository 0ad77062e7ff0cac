"""Tools that formats are likely to get wrong."""


def tool(name, properties, required=()):
    parameters = {"type": "object", "properties": properties, "required": [*required]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


STRING, INTEGER = {"type": "string"}, {"type": "integer"}
_KINDS = [STRING, INTEGER, {"type": "boolean"}, {"type": "number"}, {"enum": ["on", "off"]}]

PREFIXED = [tool("get", {"city": STRING, "city_id": INTEGER}, ["city"]), tool("get_all", {"city": INTEGER})]
NO_PARAMETERS = {"type": "function", "function": {"name": "files.list-all"}}
NON_ASCII = tool("wetter", {"größe": INTEGER, "城市": STRING, "max-age": {"type": "number"}}, ["城市"])
THIRTY = tool("wide", {f"p{place}": _KINDS[place % 5] for place in range(30)}, ["p3", "p20"])
UNIONS = tool(
    "unions",
    {
        "count": {"type": ["string", "integer"]},
        "maybe": {"anyOf": [STRING, {"type": "null"}]},
        "flag": {"type": ["boolean", "string"]},
        "many": {"type": ["string", "array"]},
        "level": {"enum": ["low", 1, None]},
    },
)
NESTED = tool(
    "nested",
    {
        "rows": {
            "type": "array",
            "items": {"type": "object", "properties": {"id": INTEGER, "Text": STRING}, "required": ["id"]},
        },
        "anything": {},
    },
    ["rows"],
)

AWKWARD = [*PREFIXED, NO_PARAMETERS, NON_ASCII, THIRTY, UNIONS, NESTED]
