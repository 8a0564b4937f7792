"""The data types, messages and errors that every other layer uses."""

from calibrant.data.arrays import MAD_TO_SD, Bools, Floats, Ints, Tables
from calibrant.data.axis import Axis
from calibrant.data.columns import Columns
from calibrant.data.dataset import Dataset, Origin
from calibrant.data.errors import (
    CalibrantError,
    CalibrantWarning,
    Cancelled,
    format_suggestion,
    require_choice,
)
from calibrant.data.formatting import format_list
from calibrant.data.messages import (
    Message,
    Option,
    SampleIds,
    join_messages,
    make_info,
    make_warning,
    to_message,
)
from calibrant.data.monitor import Monitor
from calibrant.data.rows import Rows
from calibrant.data.samples import SampleIndex
from calibrant.data.target import Target

__all__ = [
    "MAD_TO_SD",
    "Axis",
    "Bools",
    "CalibrantError",
    "CalibrantWarning",
    "Cancelled",
    "Columns",
    "Dataset",
    "Floats",
    "Ints",
    "Message",
    "Monitor",
    "Option",
    "Origin",
    "Rows",
    "SampleIds",
    "SampleIndex",
    "Tables",
    "Target",
    "format_list",
    "format_suggestion",
    "join_messages",
    "make_info",
    "make_warning",
    "require_choice",
    "to_message",
]
