"""The columns of a release's Parquet files."""

import json
from collections.abc import Sequence

import pyarrow as pa

from factory.columns import IMAGE, Column

# The `origin` of a real frame with a model's labels. Others are "synthetic", or "real" if held out.
MODEL_LABELLED = "real_model_labelled"

_REGION = [
    ("category_id", pa.int32()),
    ("bbox", pa.list_(pa.float64())),
    ("area", pa.float64()),
    ("iscrowd", pa.int8()),
]
_RLE = pa.struct([("size", pa.list_(pa.int32())), ("counts", pa.string())])


def row_schema(further: Sequence[Column] = ()) -> pa.Schema:
    of_objects = [(column.name, column.type) for column in further if column.per_object]
    fields = [
        ("id", pa.string()),
        ("source_id", pa.string()),
        ("variant", pa.int32()),
        ("image", IMAGE),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("semantic", IMAGE),
        ("objects", pa.list_(pa.struct([*_REGION, ("segmentation", _RLE), *of_objects]))),
        ("panoptic", IMAGE),
        ("segments", pa.list_(pa.struct([("id", pa.int32()), *_REGION]))),
        ("style", pa.list_(pa.float32())),
        ("candidate", pa.int32()),
        ("scores", pa.list_(pa.float32())),
        ("origin", pa.string()),
        ("source_hash", pa.string()),
        ("model_hash", pa.string()),
        *((column.name, column.type) for column in further if not column.per_object),
    ]
    # Hugging Face `datasets` decodes only the columns that this declares as images.
    features = {name: {"_type": "Image"} for name, type in fields if type == IMAGE}
    return pa.schema(fields, metadata={"huggingface": json.dumps({"info": {"features": features}})})


REJECTS = pa.schema([(name, pa.string()) for name in ("source_id", "split", "reason", "detail")])
