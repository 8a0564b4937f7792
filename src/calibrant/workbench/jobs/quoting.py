"""Shell quoting of commands, so that user text is never interpreted."""

import re
import shlex
import sys
from collections.abc import Sequence

_UNQUOTED_PATTERN = re.compile(r"(--)?\w[\w./:=-]*", re.ASCII)
# Within double quotes, cmd acts on % and !, and PowerShell on $, ` and typographic quotes.
_SPECIAL_PATTERN = re.compile(r'%[^%]+[%:]|![^!]+[!:]|[$`"“”„\x00-\x1f]|\\$')


def format_command_line(argv: Sequence[str], windows: bool = sys.platform == "win32") -> str:
    """Return ``argv`` as a line to paste into a shell.

    With ``windows``, the line works in both cmd and PowerShell if some quoting allows that.
    Otherwise it starts with PowerShell's call operator ``&``, which cmd rejects.
    """
    if not windows:
        return shlex.join(argv)
    if any(map(_SPECIAL_PATTERN.search, argv)):
        return " ".join(
            [
                "&",
                *(_quote_argument(argument, _escape_for_powershell(argument)) for argument in argv),
            ]
        )
    return " ".join(_quote_argument(argument, argument) for argument in argv)


def _quote_argument(argument: str, content: str) -> str:
    return argument if _UNQUOTED_PATTERN.fullmatch(argument) else f'"{content}"'


def _escape_for_powershell(argument: str) -> str:
    argument = re.sub(r'[$`"“”„]', r"`\g<0>", argument)
    return re.sub(r"[\x00-\x1f]", lambda match: f"$([char]{ord(match[0])})", argument)
