"""The columns of a release's Parquet files."""

import json

import pyarrow as pa

MODEL_LABELLED = "real_model_labelled"  # the `origin` of a real frame; other rows are "synthetic"

_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_REGION = [
    ("category_id", pa.int32()),
    ("bbox", pa.list_(pa.float64())),
    ("area", pa.float64()),
    ("iscrowd", pa.int8()),
]
_RLE = pa.struct([("size", pa.list_(pa.int32())), ("counts", pa.string())])
# Hugging Face `datasets` decodes only the columns that this declares as images.
_FEATURES = {name: {"_type": "Image"} for name in ("image", "semantic", "panoptic")}

ROWS = pa.schema(
    [
        ("id", pa.string()),
        ("source_id", pa.string()),
        ("variant", pa.int32()),
        ("image", _IMAGE),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("semantic", _IMAGE),
        ("objects", pa.list_(pa.struct([*_REGION, ("segmentation", _RLE)]))),
        ("panoptic", _IMAGE),
        ("segments", pa.list_(pa.struct([("id", pa.int32()), *_REGION]))),
        ("style", pa.list_(pa.float32())),
        ("candidate", pa.int32()),
        ("scores", pa.list_(pa.float32())),
        ("origin", pa.string()),
        ("source_hash", pa.string()),
        ("model_hash", pa.string()),
    ],
    metadata={"huggingface": json.dumps({"info": {"features": _FEATURES}})},
)
REJECTS = pa.schema([(name, pa.string()) for name in ("source_id", "split", "reason", "detail")])
