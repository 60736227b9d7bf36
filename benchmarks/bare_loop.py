"""Prints the images per second of the pipeline's own functions in a plain loop: `bare_loop SOURCE COUNT`.

It has no Ray, index, checksums, COCO export or publishing, and its start-up is not counted.
"""

import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from factory.inputs import open_source
from factory.presets import load_translator
from factory.recipe import load_recipe
from factory.release.rows import RowEncoder
from factory.release.schema import row_schema
from factory.stages.synthesise import Synthesiser
from factory.threads import use_threads


def main(path: str, count: str) -> None:
    use_threads(1)
    recipe = load_recipe("rgb_to_thermal", [f"source.path={path}"])
    source = open_source(recipe.source, recipe.classes)
    items = source.items.take(
        np.random.default_rng(0).permutation(len(source.items))[: int(count)]
    ).to_pylist()
    synthesise, encode = Synthesiser(recipe, load_translator(recipe.translator)), RowEncoder(255)
    list(synthesise(source.reader.read(items[0])))
    start, rows = time.perf_counter(), []
    with (
        tempfile.TemporaryFile() as file,
        pq.ParquetWriter(file, row_schema(), use_dictionary=False) as writer,
    ):
        for item in items:
            variants = synthesise(source.reader.read(item))
            rows += [encode(item["source_id"], variant) | extra for variant, extra in variants]
            if len(rows) >= 100 or item is items[-1]:
                writer.write_table(pa.Table.from_pylist(rows, row_schema()))
                rows = []
    print(len(items) / (time.perf_counter() - start))


if __name__ == "__main__":
    main(*sys.argv[1:])
