import os
import pty
import subprocess
import sys

SCRIPT = """
from factory.console import Console
console = Console()
with console.progress("Reading", 4, "images") as show:
    show(1)
    console.say("[red]midway")
    show(4)
console.say("over")
"""


def test_a_log_gets_plain_lines():
    said = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True).stderr.splitlines()
    assert [line.partition(",")[0] for line in said] == ["[red]midway", "Reading: 4/4 images", "over"]


def test_a_terminal_gets_a_bar_and_the_same_messages():
    ours, theirs = pty.openpty()
    settings = {"TERM": "xterm", "COLUMNS": "120", "PYTHONIOENCODING": "utf-8"}
    subprocess.run([sys.executable, "-c", SCRIPT], stderr=theirs, env=os.environ | settings, check=True)
    said = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "━" in said and "4/4 images" in said and "[red]midway" in said and said.endswith("over\r\n")
