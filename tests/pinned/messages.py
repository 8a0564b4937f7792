"""The one snapshot of every message's wording, by code. Other tests check codes and values.

After rewording a message, run ``python -m tests.pinned.messages`` and review the diff.
"""

import ast
from functools import cache
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).parents[2] / "src" / "calibrant"
SNAPSHOT_PATH = Path(__file__).with_name("messages.txt")


@cache
def list_source_nodes():
    """Return each call and t-string in the package with its file, relative to the package."""
    return [
        (path.relative_to(SOURCE_DIRECTORY), node)
        for path in sorted(SOURCE_DIRECTORY.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call | ast.TemplateStr)
    ]


def list_source_calls():
    return [(path, node) for path, node in list_source_nodes() if isinstance(node, ast.Call)]


def get_code_and_text(node):
    """Return the code and text arguments if ``node`` creates a message, else None."""
    match node:
        case ast.Call(func=ast.Name(id="make_info" | "make_warning"), args=[code, text]):
            return code, text
        case ast.Call(func=ast.Name(id="make_message"), args=[code, _, text]):
            return code, text
        case ast.Call(args=[text], keywords=keywords):
            codes = [keyword.value for keyword in keywords if keyword.arg == "code"]
            return (codes[0], text) if codes else None


def format_literal_text(node):
    """Return the literal text of an argument, with ``{}`` for each value but an option."""
    match node:
        case ast.Constant(value=str(text)):
            return text.replace("\n", " ")
        case ast.TemplateStr(values=parts):
            return "".join(map(format_literal_text, parts))
        case ast.Interpolation(value=ast.Call(func=ast.Name(id="Option"), args=[name, *_])):
            return f"[{format_literal_text(name)}]"
    return "{}"


def build_snapshot():
    """Return a line for each message by its code, and for each other t-string by its file."""
    messages = list(filter(None, (get_code_and_text(node) for _, node in list_source_calls())))
    lines = {
        f"{format_literal_text(code)}: {format_literal_text(text)}\n" for code, text in messages
    }
    coded_texts = {text for _, text in messages}
    lines |= {
        f"{path.as_posix()}: {format_literal_text(node)}".rstrip() + "\n"
        for path, node in list_source_nodes()
        if isinstance(node, ast.TemplateStr) and node.values and node not in coded_texts
    }
    return "".join(sorted(line for line in lines if not line.endswith(": {}\n")))


if __name__ == "__main__":
    SNAPSHOT_PATH.write_text(build_snapshot(), "utf-8", newline="\n")
