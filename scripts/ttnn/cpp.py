"""Just enough reading of C++ to find what a kernel includes and calls, with no compiler."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

# What every Blackhole build settles. Any other condition may go either way, so both sides count.
KNOWN = {
    "ARCH_BLACKHOLE": True,
    "KERNEL_BUILD": True,
    "ARCH_QUASAR": False,
    "ARCH_WORMHOLE": False,
}

NOISE = re.compile(r'//[^\n]*|/\*.*?\*/|(#\s*include\s*"[^"]*")|"(?:\\.|[^"\\\n])*"', re.DOTALL)
DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*)")
NAME = re.compile(r"(?<![\w.])(?<!->)(?<!std::)[A-Za-z_]\w*")
CALL = re.compile(
    r"(\.\s*(?:template\s+)?|->\s*(?:template\s+)?|std::)?\b([A-Za-z_]\w*)\s*"
    r"(?:<(?:[^<>;{}]|<(?:[^<>;{}]|<[^<>;{}]*>)*>)*>\s*)?(?=\()"
)
SCOPE = re.compile(r"\b(?:struct|class|union|enum(?:\s+class)?)\s+(?:alignas\(\w+\)\s+)?(\w+)")
DECLARED = re.compile(r"\b(?!return\b|else\b|case\b)\w+(?:>|[\s&*])+(\w+)\s*(?:=[^=]|[;,)[{])")
KEYWORDS = """
    if for while switch return sizeof decltype static_assert alignas alignof noexcept constexpr
    requires operator __attribute__ defined static_cast reinterpret_cast const_cast asm volatile
    void bool int float char auto uint8_t uint16_t uint32_t uint64_t int32_t size_t kernel_main
    __volatile__ memcpy memset memmove deprecated T offsetof
"""
NOT_FUNCTIONS = frozenset(KEYWORDS.split())


@dataclass
class Source:
    """One file. `bodies` has the text of each function, macro and class, by name."""

    includes: list[str] = field(default_factory=list)
    bodies: dict[str, str] = field(default_factory=dict)
    functions: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)
    constants: set[str] = field(default_factory=set)
    enumerators: set[str] = field(default_factory=set)
    text: str = ""

    def define(self, name: str, body: str) -> None:
        self.bodies[name] = self.bodies.get(name, "") + body + ";"


def settled(condition: str) -> bool | None:
    """The value of a preprocessor condition, if `KNOWN` decides it."""
    if "||" in condition:
        values = [settled(part) for part in condition.split("||")]
        mixed = "&&" in condition
        return None if mixed else True if True in values else None if None in values else False
    if "&&" in condition:
        values = [settled(part) for part in condition.split("&&")]
        return False if False in values else None if None in values else True
    found = re.fullmatch(r"\s*(!?)\s*defined\s*\(?\s*(\w+)\s*\)?\s*", condition)
    return KNOWN[found[2]] != bool(found[1]) if found and found[2] in KNOWN else None


def preprocess(text: str, source: Source) -> str:
    """Drops comments, directives and dead branches, and notes includes and macros."""
    text = NOISE.sub(lambda found: found[1] or " ", text).replace("\\\n", " ")
    lines: list[str] = []
    branches: list[tuple[bool, bool]] = []  # may be live, an earlier one surely was
    for line in text.split("\n"):
        found = DIRECTIVE.match(line)
        word, rest = (found[1], found[2]) if found else ("", "")
        if word in ("if", "ifdef", "ifndef", "elif", "else"):
            taken = branches.pop()[1] if word.startswith("el") else False
            prefix = {"ifdef": "defined ", "ifndef": "!defined "}.get(word, "")
            value = None if word == "else" else settled(prefix + rest)
            branches.append((not taken and value is not False, taken or value is True))
        elif word == "endif":
            branches.pop()
        elif not all(live for live, _ in branches):
            continue
        elif word == "include":
            source.includes.append(rest.strip().strip('"<>'))
        elif word == "define" and (macro := re.match(r"(\w+)(\(?)(.*)", rest)):
            source.define(macro[1], macro[3])
            (source.functions if macro[2] else source.constants).add(macro[1])
        elif not found:
            lines.append(line)
    return "\n".join(lines)


def split(text: str, source: Source) -> None:
    """Files each definition of one scope under its name."""
    start = opened = depth = parentheses = 0
    for found in re.finditer(r"[{};()]", text):
        mark, at = found[0], found.start()
        if mark in "()":
            parentheses += 0 if depth else 1 if mark == "(" else -1
        elif parentheses > 0:
            continue
        elif mark == "{":
            opened = opened if depth else at
            depth += 1
        elif mark == "}" and depth > 1:
            depth -= 1
        elif mark == "}" or not depth:
            end = opened if depth else at
            definition(text[start:end], text[end + 1 : at], source)
            start, depth = at + 1, 0
    if depth:  # the two sides of a condition each opened a brace
        definition(text[start:opened], text[opened + 1 :], source)


def definition(head: str, body: str, source: Source) -> None:
    bare = re.sub(r"template\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>|\[\[.*?\]\]", " ", head)
    bare = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", " ", bare)
    scope, value = (
        SCOPE.search(bare),
        re.match(r"[^(=]*?(\w+)\s*(?:\[[^=]*\])?\s*=", bare),
    )
    if re.search(r"\b(namespace\b[\w\s:]*|extern\s*)$", bare):
        split(body, source)
    elif re.search(r"\benum\s*(:[\w\s:]+)?$", bare):
        source.enumerators.update(re.findall(r"(?:^|,)\s*(\w+)", body))
    elif scope and "(" not in bare[: scope.start()]:
        source.constants.add(scope[1])
        source.define(scope[1], head + body)
        if re.search(r"\benum\s+(?!class)", bare):
            source.constants.update(re.findall(r"(?:^|,)\s*(\w+)", body))
            source.enumerators.update(re.findall(r"(?:^|,)\s*(\w+)", body))
        elif "enum" in bare:
            source.enumerators.update(re.findall(r"(?:^|,)\s*(\w+)", body))
        else:
            members = Source()
            split(body, members)
            source.functions |= members.functions - {scope[1]}
            source.methods |= members.functions - {scope[1]}
    elif value and value[1] != "operator":
        source.constants.add(value[1])
        source.define(value[1], head + body)
    elif name := next((m[2] for m in CALL.finditer(bare) if m[2] not in NOT_FUNCTIONS), None):
        source.functions.add(name)
        source.define(name, head + body)
        if owner := re.search(r"(\w+)(?:<[^()]*>)?::" + name, bare):
            source.define(owner[1], head + body)


@cache
def read(path: Path) -> Source:
    source = Source()
    source.text = preprocess(path.read_text(errors="replace"), source)
    split(source.text, source)
    return source


@cache
def uses(text: str) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """The functions and the methods that some code calls, and all the names that it uses."""
    calls: list[tuple[str, str]] = []
    at = 0
    while found := CALL.search(text, at):
        calls.append((found[1] or "", found[2]))
        at = found.end(2)  # template arguments may hold calls too
    functions = {name for lead, name in calls if not lead} - NOT_FUNCTIONS
    methods = {name for lead, name in calls if lead and lead != "std::"}
    return frozenset(functions), frozenset(methods), frozenset(NAME.findall(text))


@cache
def declared(text: str) -> frozenset[str]:
    """Variables and parameters, a template's too."""
    built = re.findall(r"\b(?!return\b|else\b|template\b)\w+>?[ \t]+(\w+)\s*\(", text)
    return frozenset(DECLARED.findall(text) + built + re.findall(r"typename\s+(\w+)\s*[,>=]", text))
