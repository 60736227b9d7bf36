"""Loaded by every process of a test cluster, so that a test can stop or crash whoever opens an image.

With FILE.hold beside it, the reader writes its id into that and waits for it to go. With FILE.crash, it dies.
"""

import os
import signal
import sys
import time
from pathlib import Path


def on_event(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".png"):
        if (crashes := Path(f"{arguments[0]}.crash")).exists():
            crashes.write_text(f"{crashes.read_text()}x")
            os.kill(os.getpid(), signal.SIGSEGV)
        if (hold := Path(f"{arguments[0]}.hold")).exists() and not hold.read_text():
            hold.write_text(str(os.getpid()))
            while hold.exists():
                time.sleep(0.05)


sys.addaudithook(on_event)

if any(word.endswith("runtime_env/agent/main.py") for word in sys.orig_argv):
    # These nodes share a disk, so one that unpacked a job's code anew would delete it under the others.
    from ray._private.runtime_env import working_dir

    unpack = working_dir.download_and_unpack_package
    working_dir.download_and_unpack_package = lambda *args, **keys: unpack(
        *args, **keys | {"overwrite": False}
    )
