"""`factory pin`: keep a release from being pruned."""

from factory.commands.result import Result
from factory.console import Console
from factory.errors import InputError
from factory.output.history import pin_file, read_history
from factory.release.manifest import open_release
from factory.storage import locate


def pin(release: str, remove: bool, console: Console) -> Result:
    found = open_release(locate(release))
    unpublished = InputError(f"{found.folder} is not a published release; `factory promote` publishes it")
    if found.folder.parent.name != "releases":
        raise unpublished
    with found.output.claim():
        if found not in read_history(found.output).published:
            raise unpublished
        if remove:
            pin_file(found).delete()
        else:
            pin_file(found).write(b"")
    status = "unpinned" if remove else "pinned"
    return Result({"status": status, "release": found.folder}, f"{status.title()} {found.folder}")
