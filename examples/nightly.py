"""python examples/nightly.py SOURCE OUTPUT: regenerate a data set, check it, and drop old releases."""

import sys

from factory import api

source, output = sys.argv[1:]
made = api.run("rgb_to_thermal", {"source.path": source, "output.path": output, "styles.keep": 2})
if made["status"] == "published" and not api.verify(made["release"])["problems"]:
    api.prune(output, keep=3, models=True)
print(made["status"], made["release"], made["counts"]["rows"], "rows")
