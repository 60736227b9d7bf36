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
