"""A subset of SQL with the names of a given schema. One definition reads a query and holds a model to one."""

import peg

SHOP = {"users": ["id", "name", "age"], "orders": ["id", "user_id", "total"]}
KEYWORDS = ("select", "from", "join", "on", "where", "and", "or")


def sql(schema: dict[str, list[str]], p: peg.Builder) -> peg.Parser:
    gap = p.rule("gap", p.chars(r"[ \n]", 1, 16))
    SELECT, FROM, JOIN, ON, WHERE, AND, OR = (p.literal(word, ignore_case=True) + gap for word in KEYWORDS)
    table = p.tag("table", p.one_of(schema))
    column = p.tag("column", p.one_of(name for t in schema for c in schema[t] for name in (c, f"{t}.{c}")))
    term = p.rule("term", column | p.tag("value", p.regex(r"\d{1,9}|'[^']*'")) | "(" << p.ref("any") << ")")
    test = p.tag("test", term + p.optional(p.eps() << p.tag("operator", p.regex("[<>]=?|!?=")) << term))
    both = p.rule("all", p.tag("all", p.separated(test, gap + AND)))
    either = p.rule("any", p.tag("any", p.separated(both, gap + OR)))
    joins = p.zero_or_more(gap + JOIN + p.tag("join", table + gap + ON + either))
    where = p.optional(gap + WHERE + p.tag("where", either))
    return SELECT + ("*" | p.separated(column, "," + p.space())) + gap + FROM + table + joins + where + ";"


builder = peg.Builder()
arena = builder.build(sql(SHOP, builder))

if __name__ == "__main__":
    query = arena.parse(
        "select name from users JOIN orders ON users.id = user_id where age > 30 or total > 9;"
    )
    print([table.text for table in query.find_all("table")], [each.text for each in query.find_all("all")])
    print(arena.parse("SELECT name FROM usrs;").error)
