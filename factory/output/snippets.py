"""How each usual tool reads a release. Every snippet runs in the release's folder."""

TABLES = {
    "Hugging Face `datasets`": """\
from datasets import load_dataset

rows = load_dataset("parquet", data_files="data/{split}-*.parquet", split="train")""",
    "Ray Data": """\
from pathlib import Path

import ray.data

rows = ray.data.read_parquet([str(file) for file in Path.cwd().glob("data/{split}-*.parquet")])""",
    "DuckDB": """\
import duckdb

rows = duckdb.sql("SELECT id, image.bytes, objects FROM 'data/{split}-*.parquet'")""",
    "Polars": """\
import polars as pl

rows = pl.scan_parquet("data/{split}-*.parquet").select("id", "image", "objects").collect()""",
}
COCO = """\
from pycocotools.coco import COCO

rows = COCO("coco/{file}").imgs"""
YOLO = """\
from ultralytics import YOLO

YOLO("{model}").train(data="{folder}/data.yaml", epochs=100)"""
LOOSE_IMAGES = """\
from pathlib import Path

import pyarrow.parquet as pq

for shard in Path("data").glob("*.parquet"):
    split = shard.stem.rpartition("-")[0]
    for row in pq.read_table(shard, columns=["image", "panoptic"]).to_pylist():
        for folder, cell in (("images", row["image"]), ("panoptic", row["panoptic"])):
            if cell:
                Path("coco", split, folder).mkdir(exist_ok=True)
                Path("coco", split, folder, cell["path"]).write_bytes(cell["bytes"])"""
