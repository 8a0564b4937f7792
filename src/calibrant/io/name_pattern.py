"""The ``name_pattern`` option, which extracts the sample ID and label columns from names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from string import Formatter

import numpy as np

from calibrant.data import CalibrantError, Dataset, format_list
from calibrant.data.messages import Message, Option, SampleIds, make_warning
from calibrant.data.name_matching import find_matching_names, normalize_name
lazy from calibrant.io.spectrum_block import SpectrumBlock

SAMPLE_FIELD = "sample"
type Fields = dict[str, str]


@dataclass(frozen=True)
class NamePattern:
    """A pattern such as ``{sample}_{scan}``. ``field_names`` names the groups of ``regex``."""

    text: str
    regex: re.Pattern[str]
    field_names: tuple[str, ...]

    @classmethod
    def from_text(cls, text: str) -> NamePattern:
        """Compile ``text``. An empty field, ``{}``, matches text that is not needed."""
        try:
            tokens = list(Formatter().parse(text))
        except ValueError:
            raise _make_syntax_error(text, "has an unmatched brace") from None
        if any(format_spec or conversion for _, _, format_spec, conversion in tokens):
            raise _make_syntax_error(text, "has a ':' or '!' in a field")
        if any(
            left[1] is not None and right[1] is not None and not right[0]
            for left, right in pairwise(tokens)
        ):
            raise _make_syntax_error(text, "has two fields with no separator between them")
        names = [name.strip() for _, name, _, _ in tokens if name is not None]
        names = [SAMPLE_FIELD if normalize_name(name) == SAMPLE_FIELD else name for name in names]
        field_names = tuple(filter(None, names))
        if not field_names:
            raise _make_syntax_error(text, "has no named field")
        if len(set(map(normalize_name, field_names))) < len(field_names):
            raise _make_syntax_error(text, "repeats a field")
        # {sample} takes any surplus separators, so that A_1_1 and A_2_1 remain two samples.
        greedy_name = SAMPLE_FIELD if SAMPLE_FIELD in names else field_names[0]
        groups = ("(.+)" if name == greedy_name else "(.+?)" if name else ".+?" for name in names)
        expression = "".join(
            re.escape(literal) + ("" if name is None else next(groups))
            for literal, name, _, _ in tokens
        )
        return cls(text, re.compile(expression, re.IGNORECASE), field_names)

    @property
    def has_sample_field(self) -> bool:
        return SAMPLE_FIELD in self.field_names

    def parse_name(self, name: str) -> Fields:
        """Return the fields of ``name``, or an empty dict if it does not match."""
        match = self.regex.fullmatch(name)
        values = [value.strip() for value in match.groups()] if match else []
        return dict(zip(self.field_names, values, strict=False)) if all(values) else {}

    def parse_file_name(self, stem: str, file_name: str) -> Fields:
        """Parse a file's name without its extension, unless the pattern ends in that extension."""
        suffix = Path(file_name).suffix.lower()
        return self.parse_name(file_name if suffix and self.text.lower().endswith(suffix) else stem)

    def apply_to_block(self, block: SpectrumBlock, file_fields: Fields, id_prefix: str) -> bool:
        """Set the IDs and columns of ``block``, and return whether any of its names matched.

        ``file_fields`` were parsed from its file's name, and ``id_prefix`` is the directory that
        distinguishes that file from another of the same name.
        """
        ids = block.ids or []
        uses_file_name = block.generated_ids.issuperset(ids)
        rows = [{} if name in block.generated_ids else self.parse_name(name) for name in ids]
        # A file's name never replaces the IDs that the file states.
        if uses_file_name or not (any(rows) or self.has_sample_field):
            rows = [file_fields] * len(ids)
        if uses_file_name and ids and not file_fields:
            message = make_warning(
                "file_name_unmatched",
                t"the file name does not match {self._option}, and was kept whole.",
            )
            block.messages = [*block.messages, message]
        else:
            block.messages = [*block.messages, *self._make_unmatched_id_warnings(ids, rows)]
        prefix = id_prefix if uses_file_name else ""
        block.ids = _get_sample_ids(ids, rows, prefix)
        block.columns = block.columns | self._build_columns(rows, block.columns)
        return any(rows)

    def apply_to_dataset(self, data: Dataset) -> Dataset:
        """Return ``data`` with the sample IDs and columns that its IDs hold."""
        ids = list(data.ids)
        rows = list(map(self.parse_name, ids))
        if not any(rows):
            raise self.make_no_match_error(ids)
        columns = {str(name): list(data.labels(name)) for name in data.columns}
        return replace(
            data,
            ids=np.array(_get_sample_ids(ids, rows, ""), dtype=object),
            columns=data.columns.assign(**self._build_columns(rows, columns)),
            notes=(*data.notes, *self._make_unmatched_id_warnings(ids, rows)),
        )

    def make_no_match_error(self, names: Sequence[str]) -> CalibrantError:
        examples = format_list(dict.fromkeys(names), 4)
        return CalibrantError(
            t"No name matches {self._option}. The names are {examples}.",
            code="no_matching_name",
            option="name_pattern",
        )

    @property
    def _option(self) -> Option:
        return Option("name_pattern", self.text)

    def _make_unmatched_id_warnings(self, ids: list[str], rows: list[Fields]) -> list[Message]:
        names = dict.fromkeys(name for name, row in zip(ids, rows, strict=True) if not row)
        samples = SampleIds(names)
        text = t"IDs that do not match {self._option} were kept whole: {samples}."
        return [make_warning("ids_unmatched", text)] if names else []

    def _build_columns(
        self, rows: list[Fields], existing: dict[str, list[str]]
    ) -> dict[str, list[str]]:
        """Return a column for each field. It may fill an ``existing`` column, but not change it."""
        columns = {}
        for field_name in self.field_names:
            if field_name == SAMPLE_FIELD:
                continue
            column_name = next(iter(find_matching_names(field_name, existing)), field_name)
            old_cells = existing.get(column_name, [""] * len(rows))
            cells = [row.get(field_name, old) for row, old in zip(rows, old_cells, strict=True)]
            for old, new in zip(old_cells, cells, strict=True):
                if old not in ("", new):
                    raise CalibrantError(
                        t"{self._option} gives '{new}' where the column '{column_name}' has "
                        t"'{old}'. Rename the field {{{field_name}}}.",
                        code="name_field_conflict",
                        option="name_pattern",
                    )
            columns[column_name] = cells
        return columns


def _get_sample_ids(ids: list[str], rows: list[Fields], prefix: str) -> list[str]:
    return [
        prefix + row[SAMPLE_FIELD] if SAMPLE_FIELD in row else name
        for name, row in zip(ids, rows, strict=True)
    ]


def _make_syntax_error(text: str, reason: str) -> CalibrantError:
    example = '"{sample}_{scan}"'
    return CalibrantError(
        t"{Option('name_pattern', text)} {reason}. Give a pattern such as {example}, with the "
        t"quotes on a command line.",
        code="invalid_name_pattern",
        option="name_pattern",
    )
