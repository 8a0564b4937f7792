"""Messages as lists of parts, so that the browser can link samples and name its own controls."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from calibrant.data.messages import Message, Option, Part, SampleIds, to_message
from calibrant.report.page.document import JsonObject
from calibrant.workbench.project import Project
from calibrant.workflow.options import parse_exclusion

# The numbered directory of an upload means nothing to the user.
_UPLOAD_DIRECTORY_PATTERN = re.compile(r"(?<![\w\\/.-])data[\\/]\d+[\\/]")


def serialize_message(project: Project, text: str) -> JsonObject:
    """Return the code, the command-line text and the parts of a message or of plain text.

    A part is a string, or an object whose ``type`` is "option", "samples" or "path".
    """
    message = to_message(text)
    parts = [item for part in message.iter_parts() for item in _serialize_part(project, part)]
    text = _strip_path_prefixes(project, message.format_for_cli())
    return {"code": message.code, "text": text, "parts": parts}


def serialize_error(project: Project, message: Message) -> JsonObject:
    """Return an error's message, with the file that caused it and the option that resolves it."""
    return {
        "message": serialize_message(project, message),
        "code": message.code,
        "source": message.source and project.format_path(project.directory / message.source),
        "option": message.option,
        "choices": message.choices,
    }


def _serialize_part(project: Project, part: Part) -> Iterator[str | JsonObject]:
    match part:
        case Option("exclude", str(entry)):
            yield from _serialize_exclusions((entry,))
        case Option("exclude", tuple(entries)):
            yield from _serialize_exclusions(entries)
        case Option(name, value):
            yield {"type": "option", "name": name, "value": value}
        case SampleIds():
            yield _serialize_sample_ids(part)
        case PurePath():
            yield {"type": "path", "text": _strip_path_prefixes(project, str(part))}
        case _:
            yield _strip_path_prefixes(project, part)


def _serialize_sample_ids(samples: SampleIds) -> JsonObject:
    """Return the listed IDs, and in ``rest`` the text that counts the others."""
    listed = SampleIds(samples.ids[: samples.limit], samples.limit)
    return {"type": "samples", "ids": listed.ids, "rest": str(samples).removeprefix(str(listed))}


def _serialize_exclusions(entries: tuple[str, ...]) -> Iterator[str | JsonObject]:
    """Yield the ``exclude`` option, followed by the sample and any scan number of each entry."""
    yield {"type": "option", "name": "exclude", "value": None}
    exclusions = (parse_exclusion(entry, None) for entry in entries)
    scans = dict.fromkeys((fields["sample"], fields.get("scan")) for fields in exclusions)
    for index, (sample_id, scan_number) in enumerate(scans):
        yield ", " if index else " "
        yield _serialize_sample_ids(SampleIds([sample_id]))
        if scan_number:
            yield f" (scan {scan_number})"


def _strip_path_prefixes(project: Project, text: str) -> str:
    """Remove the project directory and the upload directory from the paths in ``text``."""
    project_prefix = str(project.directory / "_").removesuffix("_")
    return _UPLOAD_DIRECTORY_PATTERN.sub("", text.replace(project_prefix, ""))
