"""A Griffe extension that leaves members without a docstring of their own out of the API pages."""

import re
from typing import Any

import griffe


class HideInheritedDocstrings(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        """Remove metadata-routing methods, and defaults, whose docstring is their type's."""
        for name, member in list(cls.members.items()):
            is_default = (
                not member.is_alias and member.is_attribute and "property" not in member.labels
            )
            if is_default or re.fullmatch(r"set_\w+_request", name):
                del cls.members[name]
