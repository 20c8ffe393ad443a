"""Fails if modules of one crate import each other in a circle.

An import counts toward the file that defines the item, whatever re-exports it passes. The files
must have no circle, and neither must the folders and files that share a parent. Unit tests are
left out.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Name = tuple[str, ...]

NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+(;| \{$.*?^\})", re.DOTALL | re.MULTILINE)
USE = re.compile(r"\buse\s+([\w:*{},\s]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)*")


@dataclass
class Module:
    """One file: the names that its `use` items bind, and the paths in the rest of its code."""

    imports: dict[str, Name]
    globs: list[Name]
    paths: set[Name]


def expand(tree: str) -> Iterator[tuple[str, Name]]:
    """Yields each name that a `use` tree binds, with its path."""
    prefixes: list[Name] = [()]
    for text, mark in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = text.strip().partition(" as ")
        path = prefixes[-1] + tuple(part for part in written.split("::") if part)
        if mark == "{":
            prefixes.append(path)
            continue
        if written:
            path = path[:-1] if path[-1] == "self" else path
            yield alias or path[-1], path
        if mark == "}":
            prefixes.pop()


def parse(file: Path) -> Module:
    code = TESTS.sub("", NOT_CODE.sub("", file.read_text()))
    bound = [pair for tree in USE.findall(code) for pair in expand(tree)]
    body = re.sub(r"\bmod \w+;|\bpub\([^)]*\)", "", USE.sub("", code))
    paths = {tuple(path.split("::")) for path in PATH.findall(body)}
    # A trait is imported for its methods, and may never be named again.
    private = re.findall(r"^\s*use\s+([\w:*{},\s]+);", code, re.MULTILINE)
    paths |= {path for tree in private for _, path in expand(tree)}
    globs = [path[:-1] for name, path in bound if name == "*"]
    return Module(dict(bound), globs, paths)


def definer(crate: dict[Name, Module], at: Name, path: Name) -> Name | None:
    """The module that defines what `path` names in the module `at`, if that is in this crate."""
    for index, part in enumerate(path):
        if part == "crate":
            at = ()
        elif part == "super":
            at = at[:-1]
        elif (*at, part) in crate and (index > 0 or len(path) > 1):
            at = (*at, part)
        elif part in crate[at].imports and crate[at].imports[part][0] != part:
            return definer(crate, at, crate[at].imports[part] + path[index + 1 :])
        elif part != "self":
            return at if index > 0 else None
    return at


def imports(source: Path) -> dict[tuple[Name, Name], Name]:
    """Each pair of a module and one that it imports, with a path that does so."""
    crate = {}
    for file in sorted(source.rglob("*.rs")):
        name = file.relative_to(source).with_suffix("").parts
        if name[-1] != "tests" and "tests" not in name:
            is_root = name in [("lib",), ("main",)]
            crate[name[:-1] if is_root or name[-1] == "mod" else name] = parse(file)
    pairs = {}
    for name, module in crate.items():
        for path in sorted(module.paths):
            target = definer(crate, name, path)
            if target is not None and target != name:
                pairs[name, target] = path
    return pairs


def as_siblings(a: Name, b: Name) -> tuple[Name, Name]:
    """The two modules' ancestors that share a parent. A parent and its child stay as they are."""
    shared = next((i for i, (x, y) in enumerate(zip(a, b)) if x != y), None)
    return (a, b) if shared is None else (a[: shared + 1], b[: shared + 1])


def shown(name: Name) -> str:
    return "::".join(name) or "the root"


def circles(pairs: dict[tuple[Name, Name], Name]) -> Iterator[str]:
    """Describes circles, and leaves out one import of each before it looks for the next."""
    siblings = {as_siblings(*pair): pair for pair in pairs if pair[0][: len(pair[1])] != pair[1]}
    siblings = {(a, b): pair for (a, b), pair in siblings.items() if len(a) == len(b)}
    for edges in [siblings, {pair: pair for pair in pairs}]:
        while True:
            sorter: TopologicalSorter[Name] = TopologicalSorter()
            for importer, imported in edges:
                sorter.add(imported, importer)
            try:
                sorter.prepare()
                break
            except CycleError as error:
                steps = list(zip(error.args[1], error.args[1][1:]))
                uses = [(edges[step][0], pairs[edges[step]]) for step in steps]
                yield "\n".join(f"  {shown(who)} uses {shown(what)}" for who, what in uses)
                del edges[steps[-1]]


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    found = 0
    for source in [root / "src", *sorted(root.glob("*/src")), *sorted(root.glob("crates/*/src"))]:
        for circle in circles(imports(source)):
            print(f"a circle of imports in {source.relative_to(root)}:\n{circle}")
            found += 1
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
