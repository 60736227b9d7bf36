"""Reading users' text files."""

from factory.errors import InputError
from factory.storage import Location

ENCODING = "utf-8-sig"


def read_text(file: Location) -> str:
    try:
        return file.read().decode(ENCODING)
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def read_lines(file: Location) -> list[str]:
    """Without the spaces around each, or the empty ones at the end."""
    return [line.strip() for line in read_text(file).rstrip().splitlines()]
