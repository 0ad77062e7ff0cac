// Reads a whole, sound reply by the document of any format, as docs/documents.md describes it. Where it
// would have to repair or guess, it throws. As a command: node examples/reader.mjs parser.json reply.txt
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";

const refuse = (what) => { throw new Error(`cannot read ${what}`); };
const own = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);

// 1. Types. A type is a list of cases, and a case is a list of `parts`: schemas that all hold.
const TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"];
const NAMES = { ...Object.fromEntries(TYPES.map((name) => [name, name])), str: "string", int: "integer",
  float: "number", double: "number", bool: "boolean", list: "array", tuple: "array",
  dict: "object", any: TYPES };
const meaning = (name) => own(NAMES, name.toLowerCase()) ?? refuse(`the type ${name}`);
const hasName = (part, name) => [part.type ?? TYPES].flat().flatMap(meaning).includes(name);
const typeOf = (value) => Number.isInteger(value) ? "integer"
  : Array.isArray(value) ? "array" : value === null ? "null" : typeof value;
const constants = (part) => ("const" in part ? [part.const] : part.enum);
const listedIn = (type) => type.flat().flatMap((part) => constants(part) ?? []);
const outline = (value) => (typeof value === "object" ? typeOf(value) : JSON.stringify(value));
const allows = (parts, value) => parts.every((part) =>
  (hasName(part, typeOf(value)) || (Number.isInteger(value) && hasName(part, "number")))
  && (constants(part)?.map(outline).includes(outline(value)) ?? true));
const required = (part) => (Array.isArray(part.required) ? part.required : []);
const keysOf = (part) => [...Object.keys(part.properties ?? {}), ...required(part)];
// A case may hold any item, and a member if it declares the key or is open.
const mayHold = (parts, key) => typeof key === "number" || parts.flatMap(keysOf).includes(key)
  || parts.some((part) => part.additionalProperties || part.patternProperties || part.if)
  || parts.every((part) => !part.properties && part.additionalProperties !== false);

function casesOf(schema, root) {
  if (typeOf(schema) !== "object") return schema === false ? [] : [[]];
  const step = (place, key) => own(place, decodeURIComponent(key)) ?? refuse(`the reference ${schema.$ref}`);
  const target = schema.$ref?.split("/").reduce(step, { "#": root });
  if (schema.$ref && /draft-0[3-7]/.test(root.$schema)) return casesOf(target, root);
  const cases = [[target], ...(schema.allOf ?? []).map((part) => [part]), schema.anyOf, schema.oneOf]
    .map((options) => (options?.length ? options.flatMap((option) => casesOf(option, root)) : [[]]))
    .reduce((soFar, further) => soFar.flatMap((a) => further.map((b) => [...a, ...b])), [[schema]]);
  return schema.nullable === true ? [...cases, [{ type: "null" }]] : cases;
}
function typeAt(cases, key, root) {
  const inside = ({ prefixItems, items, properties, patternProperties, additionalProperties }) =>
    typeof key === "number" ? prefixItems?.[key] ?? items?.[key] ?? items : own(properties, key)
      ?? { anyOf: [...Object.values(patternProperties ?? {}), additionalProperties].filter(Boolean) };
  const anyOf = cases.filter((parts) => mayHold(parts, key)).map((parts) => ({ allOf: parts.map(inside) }));
  const type = cases.flat().some(constants) ? refuse("the inside of a constant") : casesOf({ anyOf }, root);
  const samples = ["", 0, true, null, [], {}, ...listedIn(type)];
  return samples.some((value) => type.some((parts) => allows(parts, value))) ? type : [[]];
}
function fits(value, type, root) {
  const isObject = typeOf(value) === "object";
  const entries = isObject ? Object.entries(value) : Array.isArray(value) ? [...value.entries()] : [];
  return type.some((parts) => allows(parts, value)
    && (!isObject || parts.flatMap(required).every((key) => Object.hasOwn(value, key)))
    && entries.every(([key, item]) => mayHold(parts, key) && fits(item, typeAt([parts], key, root), root)));
}

// 2. The cursor. Each of its places has `labels`, and `find` gives the place inside it that a text names.
// With `loose`, names are compared without letter case, quotes, a prefix or an index.
const folded = (name) => `.${name.toLowerCase()}`.replace(/[ '"`]|:\d+\W*$/g, "").replace(/[:/]/g, ".");
function atTool({ rows = {}, written = [], loose }, text) {
  const isMeant = (name) => folded(text).endsWith(folded(name));
  const name = loose && !own(rows, text) ? Object.keys(rows).find(isMeant) : text;
  const offered = written.includes(name), root = own(rows, name) ?? {};
  return { labels: { offered, mendable: offered || !text }, find(key, previous) {
    const cases = casesOf(root, root), keys = [...new Set(cases.flat().flatMap(keysOf))];
    return atValue({ offered, root }, cases, key || (keys.length === 1 ? keys[0] : ""), previous.keys);
  } };
}
const UNLISTED_INTEGER = Number.MAX_SAFE_INTEGER;
function atValue({ offered, root, inUnion }, around, key, earlier = []) {
  const isItem = typeof key === "number", cases = around.filter((parts) => allows(parts, isItem ? [] : {}));
  const type = typeAt(cases, key, root), may = (value) => type.some((parts) => allows(parts, value));
  const listed = listedIn(type).filter(may), integer = may(UNLISTED_INTEGER);
  const hasAll = (name) => type.some((parts) => parts.every((it) => !constants(it) && hasName(it, name)));
  const names = [...TYPES.filter(hasAll), ...listed.map(typeOf)], listsNumbers = listed.some(Number.isFinite);
  const string = names.includes("string"), typed = integer || names.some((name) => name !== "string");
  const declared = cases.flat().flatMap(keysOf).includes(key);
  inUnion ||= cases.length > 1;
  const labels = { offered, mendable: offered && !string, declared, new: declared && !earlier.includes(key),
    string, typed, anything: TYPES.every(hasAll), "in-union": inUnion && string && typed,
    integer, number: hasAll("number") || (listsNumbers && !string),
    enum: listsNumbers && string, true: may(true), false: may(false), null: may(null),
    object: may({}), array: may([]), tuple: may([]) && !string };
  const inside = (text, { next = 0 }) => atValue({ offered, root, inUnion }, type, text || next);
  return { labels, keys: [...earlier, key], next: isItem ? key + 1 : 0, find(text) {
    if (!text) return { labels: { offered, mendable: offered }, find: inside };
    // JSON.parse has forgotten whether the schema spelled a number as 1 or as 1.0.
    if (listed.includes(+text)) return `${+text}` === text ? { labels: { listed: true } } : refuse(text);
    return text === key || !declared ? { labels: { "same-key": true } } : this;
  } };
}

// 3. Matching. It gives a tree: a list of texts and tags, in which each tag has such a list as its `body`.
function parse({ parsers, rules, root, table = {} }, text) {
  let at = 0, cuts = 0, tree = [], cursor = { labels: {}, find: (name) => atTool(table, name) };
  const take = (word) => text.startsWith(word, at) && (at += word.length, tree.push(word), true);
  const takeIf = (test) =>
    at < text.length && test(text.codePointAt(at)) && take(String.fromCodePoint(text.codePointAt(at)));
  function repeat(least, most, step) {
    for (let count = 0; ; count++) if (count === most || !step()) return count >= least;
  }
  function attempt(index, context) {
    const before = [at, cursor, tree.length], cutsBefore = cuts;
    if (match(index, context)) return true;
    if (cuts > cutsBefore) refuse(`the reply from offset ${at}`);
    [at, cursor, tree.length] = before;
    return false;
  }
  function peek(index, context, input = text, from = at) {
    const before = [text, at, cursor, tree];
    [text, at, tree] = [input, from, []];
    const matches = match(index, { ...context, quiet: true });
    [text, at, cursor, tree] = before;
    return matches;
  }
  // `context` has the `scope` of keys, `quiet` where tags and cuts are off, and `searches` in a search.
  function match(index, context) {
    const node = parsers[index], start = at, before = cursor, count = tree.length;
    const then = (effect, inner = context) => match(node.child, inner) && (effect(), true);
    const matched = () => text.slice(start, at);
    switch (node.type) {
      case "epsilon": return true;
      case "start": return at === 0;
      case "end": return at === text.length;
      case "cutoff": return false;
      case "cut": return context.quiet || (cuts++, true);
      case "literal": case "token": return take(node.literal ?? node.text);
      case "any": return takeIf(() => true);
      case "space": return repeat(0, context.searches ? 256 : -1, () => [..." \t\n\r\v\f"].some(take));
      case "chars": return repeat(node.min_count, node.max_count, () => takeIf((code) =>
        node.ranges.some((range) => range.start <= code && code <= range.end) !== node.negated));
      case "string": return repeat(0, -1, () => text[at] === "\\"
        ? take(text.slice(at, at + 6).match(/^\\(["\\/bfnrt]|u[\da-fA-F]{4})/)?.[0] ?? `\\${node.delimiter}`)
        : text[at] !== node.delimiter && takeIf((code) => code >= 0x20 || node.control_characters !== false));
      case "until":
        repeat(0, -1, () => !node.delimiters.some((word) => text.startsWith(word, at))
          && !("child" in node && peek(node.child, { searches: true })) && takeIf(() => true));
        while (at > start && at < text.length && node.padding?.includes(tree.at(-1))) at -= tree.pop().length;
        return true;
      case "sequence": return node.children.every((child) => match(child, context));
      case "choice": return node.children.some((child) => attempt(child, context));
      case "repetition": return repeat(node.min_count, node.max_count, () => attempt(node.child, context));
      case "and": case "not": return peek(node.child, context) === (node.type === "and");
      case "ref": return match(rules[node.name], context);
      case "only": return node.side === "parser" && match(node.child, context);
      case "verbatim": return match(node.child, { ...context, quiet: true });
      case "tag": return then(() => context.quiet || tree.push({ tag: node.tag, body: tree.splice(count) }));
      case "key": return then(() => context.searches || (cursor = context.scope.find(matched(), cursor)));
      case "scope": return then(() => (cursor = before), { ...context, scope: cursor });
      case "has": return context.searches || Boolean(cursor.labels[node.label]);
      case "recall": return then(() => (cursor = { labels: cursor.labels, recalled: matched() }));
      case "behind": return peek(node.child, { searches: true }, cursor.recalled ?? "", 0);
      case "rule": case "label": case "atomic": case "json": case "each":
      case "schema": case "gbnf": case "ac": return match(node.child, context);
      default: return refuse(`a node of type ${node.type}`);
    }
  }
  return match(root, { scope: cursor }) && at === text.length ? tree : refuse(`the reply from offset ${at}`);
}

// 4. The message. `meanings` says what each tag gives, and `direct` what becomes of the text between tags.
const spell = (body, meanings, direct) => body.flatMap((item) => {
  if (typeof item === "string") return direct(item);
  if (/^(repair:|unmarked$|only_key$)/.test(item.tag)) refuse(`a reply that needs mending (${item.tag})`);
  return own(meanings, item.tag) ? meanings[item.tag](item.body) ?? [] : spell(item.body, meanings, direct);
});
const drop = () => [], keep = (text) => text, escaped = (text) => JSON.stringify(text).slice(1, -1);
const CONTROLS = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const decoded = (body) => word(body).replace(/\\(?:([0-7]+)|[xuU](\w+)|(.))/g, (_, octal, hex, letter) =>
  letter ? CONTROLS[letter] ?? letter : String.fromCodePoint(octal ? parseInt(octal, 8) : parseInt(hex, 16)));
const word = (body) => spell(body, IN_WORD, keep).join(""), onlyTags = (body) => spell(body, IN_WORD, drop);
const IN_WORD = { string: onlyTags, nothing: onlyTags, characters: word, escape: decoded };
const writing = (open, direct, close = "") => (body) => [open, ...spell(body, IN_JSON, direct), close];
const PYTHON = { True: "true", False: "false", None: "null" };
const readings = (raw) =>
  (raw ? [own(PYTHON, raw.trim()) ?? raw.trim(), JSON.stringify(raw)] : ['""', "null", "[]", "{}"]);
const valueOf = (json) => { try { return JSON.parse(json); } catch { refuse(`${json} as JSON`); } };
const VALUES = { tool_args: writing("", keep), tool_arg_value: writing("", keep),
  tool_arg_string: writing('"', escaped, '"'), tool_arg_either: (body) => [readings(word(body))] };
const IN_JSON = { ...VALUES, string: writing('"', drop, '"'), characters: writing("", escaped),
  escape: (body) => escaped(decoded(body)), nothing: writing("", drop), array: writing("[", keep, "]") };
for (const tag of ["true", "false", "null", "{", "}", "]", ",", ":"]) IN_JSON[tag] = writing(tag, drop);
const nested = () => refuse("one part of a message inside another");
const NOT_NESTED = { content: nested, reasoning: nested, tool: nested };

function readCall(body, { arena, mend }, earlier) {
  const names = [], ids = [], keys = [];
  const unlessRepeated = (pieces) => (keys.slice(0, -1).includes(keys.at(-1)) ? [] : pieces);
  const meanings = { ...NOT_NESTED, tool_name(name) { names.push(word(name)); },
    tool_id(id) { ids.push(word(id)); spell(id, meanings, drop); },
    tool_arg_name(key) {
      keys.push(word(key));
      return unlessRepeated(`${keys.length > 1 ? ", " : "{"}${JSON.stringify(keys.at(-1))}: `);
    } };
  for (const tag in VALUES) meanings[tag] = (value) => unlessRepeated(VALUES[tag](value));
  // An undecided value is a list of readings. Each way to choose among them gives one text.
  const pieces = [...spell(body, meanings, drop), keys.length ? "}" : ""];
  const texts = pieces.reduce((starts, piece) => starts.length > 1024 ? refuse("so many undecided values")
    : starts.flatMap((start) => [piece].flat().map((reading) => start + reading)), [""]);
  // Mending would rewrite a call that does not fit, and only the schema tells several readings apart.
  const rows = arena.table?.rows ?? {}, schema = own(rows, names[0]) ?? false;
  const isChecked = (mend && Object.keys(rows).length > 0) || texts.length > 1;
  const json = texts.map((text) => text || "{}").find((text) => typeOf(valueOf(text)) === "object"
    && (!isChecked || fits(valueOf(text), casesOf(schema, schema), schema)));
  if (!names.length || !json) refuse(`the call to ${names[0]}, which does not fit the tools`);
  const id = ids[0] && earlier.every((call) => call.id !== ids[0]) ? ids[0] : null;
  return { id, type: "function", function: { name: names[0], arguments: json } };
}

/** The message, in OpenAI's shape. A call's id is null unless the model wrote one that is new. */
export function read(document, reply) {
  const { kind, version, arena } = document, calls = [];
  if (kind !== "chat-parser" || version > 3 || arena.version > 2) refuse("this kind or version of document");
  const content = { text: "", gap: "" }, reasoning = { text: "", gap: "" };
  const separate = (part) => { part.gap = part.text && "\n\n"; };
  function add(part, body) {
    const text = spell(body, NOT_NESTED, keep).join("");
    if (text) part.text += part.gap + text;
    if (text && part === content) part.gap = "";
  }
  const meanings = { content: (body) => add(content, body), reasoning: (body) => add(reasoning, body),
    new_message() { separate(content); separate(reasoning); },
    tool(body) { separate(content); calls.push(readCall(body, document, calls)); } };
  spell(parse(arena, reply), meanings, drop);
  return { role: "assistant", content: content.text || (calls.length ? null : ""),
    reasoning_content: reasoning.text || undefined, tool_calls: calls.length ? calls : undefined };
}

const [, script = "", ...files] = process.argv;
if (existsSync(script) && realpathSync(script) === fileURLToPath(import.meta.url)) {
  try {
    if (files.length !== 2) refuse("without two files: parser.json and reply.txt");
    const [document, reply] = files.map((file) => new TextDecoder().decode(readFileSync(file)));
    console.log(JSON.stringify(read(JSON.parse(document), reply), null, 2));
  } catch (error) {
    console.error(String(error));
    process.exitCode = 1;
  }
}
