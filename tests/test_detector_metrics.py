import json
from dataclasses import asdict

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torchmetrics.functional.classification import multiclass_jaccard_index
from torchmetrics.functional.detection import panoptic_quality
from torchvision.ops import box_convert, box_iou

from factory.errors import InputError
from factory.labels.model import VOID, Category, Instance, Labels, Panoptic, Segment
from factory.labels.prediction import Detection, Prediction
from factory.metrics.average_precision import AveragePrecision
from factory.metrics.miou import MeanIoU
from factory.metrics.panoptic_quality import PanopticQuality

CAR, PERSON, ROAD = Category(7, "car", True), Category(2, "person", True), Category(11, "road", False)
CATEGORIES = [CAR, PERSON, ROAD]
seeded = settings(max_examples=25, derandomize=True, deadline=None)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def measure(kind, pairs, categories=CATEGORIES):
    metric = kind(categories)
    for truth, prediction in pairs:
        metric.add(truth, prediction)
    scores = metric.scores()
    json.dumps(asdict(scores), allow_nan=False)
    return scores


def semantic_pair(true, predicted):
    return Labels(semantic=np.asarray(true, np.uint16)), Prediction(semantic=np.asarray(predicted, np.uint16))


def panoptic(ids, categories, crowds=()):
    ids = np.asarray(ids, np.int32)
    return Panoptic(ids, tuple(Segment(int(n), categories[n], n in crowds) for n in np.unique(ids) if n))


def true_box(category, box, iscrowd=False):
    return Instance(category.id, tuple(box), box[2] * box[3], iscrowd)


def found_box(category, box, score):
    return Detection(category.id, tuple(box), box[2] * box[3], score=score)


@seeded
@given(generators)
def test_miou_agrees_with_torchmetrics(rng):
    true = rng.choice([0, 2, 5, 7, 11, VOID], (3, 9, 12))
    predicted = np.where(
        (rng.random(true.shape) < 0.5) & (true != VOID), true, rng.choice([0, 2, 5, 7], true.shape)
    )
    expected = 100 * multiclass_jaccard_index(torch.tensor(predicted), torch.tensor(true), 12, "none", VOID)
    scores = measure(MeanIoU, map(semantic_pair, true, predicted, strict=True))
    assert scores.per_class == pytest.approx({c.name: expected[c.id].item() for c in CATEGORIES})
    assert scores.score == pytest.approx(expected[[2, 7, 11]].mean().item())


def test_miou_leaves_out_classes_that_the_truth_lacks():
    scores = measure(MeanIoU, [semantic_pair([[7, 7, 0, 0]], [[7, 0, 2, 0]])])
    assert (scores.score, scores.per_class) == (50, {"car": 50})


def test_miou_by_size_follows_the_true_regions():
    true, predicted = np.zeros((2, 200, 200))
    true[:100, :100] = predicted[:20, :100] = CAR.id
    true[150:160, :10] = predicted[150:160, :10] = predicted[180:190, :10] = CAR.id
    scores = measure(MeanIoU, [semantic_pair(true, predicted)])
    assert scores.per_size == {"small": 50, "medium": None, "large": 20}


@seeded
@given(generators)
def test_panoptic_quality_agrees_with_torchmetrics(rng):
    categories = np.array([0, CAR.id, CAR.id, CAR.id, PERSON.id, PERSON.id, ROAD.id])
    true = rng.integers(7, size=(3, 3, 4)).repeat(3, 1).repeat(3, 2)
    # Only the truth has void: torchmetrics, unlike the definition, also forgives pixels predicted as void.
    right = (rng.random(true.shape) < rng.uniform(0.4, 0.9)) & (true > 0)
    predicted = np.where(right, true, rng.integers(1, 7, size=true.shape))
    pairs = [
        (Labels(panoptic=panoptic(t, categories)), Prediction(panoptic=panoptic(p, categories)))
        for t, p in zip(true, predicted, strict=True)
    ]
    scores = measure(PanopticQuality, pairs)
    assume(len(scores.per_class) == 3)
    tensors = (torch.tensor(np.stack([categories[ids], ids], -1)) for ids in (predicted, true))
    expected = 100 * panoptic_quality(*tensors, {2, 7}, {11}, return_sq_and_rq=True, return_per_class=True)
    for suffix, rows in (("", expected), ("_things", expected[:2]), ("_stuff", expected[2:])):
        found = [scores.details[name + suffix] for name in ("pq", "sq", "rq")]
        assert found == pytest.approx(rows.mean(0).tolist(), abs=1e-4)
    assert scores.score == scores.details["pq"]


@pytest.mark.parametrize(
    ("last", "semantic", "crowd_class", "rq"),
    [
        pytest.param(0, None, CAR, 100, id="void"),
        pytest.param(0, VOID, CAR, 100, id="void in the semantic map too"),
        pytest.param(0, 0, CAR, 200 / 3, id="labelled background"),
        pytest.param(2, VOID, CAR, 100, id="a crowd of its class"),
        pytest.param(2, VOID, PERSON, 200 / 3, id="a crowd of another class"),
    ],
)
def test_what_excuses_a_false_segment(last, semantic, crowd_class, rq):
    truth = Labels(
        semantic=None if semantic is None else np.array([[CAR.id, semantic]], np.uint16),
        panoptic=panoptic([[1, last]], {1: CAR.id, 2: crowd_class.id}, crowds=[2]),
    )
    prediction = Prediction(panoptic=panoptic([[1, 2]], {1: CAR.id, 2: CAR.id}))
    assert measure(PanopticQuality, [(truth, prediction)]).per_class == pytest.approx({"car": rq})


def test_unlabelled_pixels_of_a_prediction_are_missed():
    truth, prediction = (panoptic([ids], {1: CAR.id}) for ids in ([1, 1, 1, 1], [1, 1, 1, 0]))
    assert measure(PanopticQuality, [(Labels(panoptic=truth), Prediction(panoptic=prediction))]).score == 75


def reference_ap50(pairs, category):
    """Greedy matching by score, then precision at 101 levels of recall."""
    outcomes, total = [], 0
    for truth, prediction in pairs:
        free = [true.bbox for true in truth.objects if true.category_id == category.id]
        total += len(free)
        for found in sorted(prediction.objects, key=lambda found: -found.score):
            if found.category_id == category.id:
                boxes = box_convert(torch.tensor([found.bbox, *free]), "xywh", "xyxy")
                overlaps = box_iou(boxes[:1], boxes[1:])[0]
                hit = bool((overlaps >= 0.5).any())
                if hit:
                    free.pop(overlaps.argmax())
                outcomes.append((found.score, hit))
    hits = np.cumsum([hit for _, hit in sorted(outcomes, reverse=True)])
    precision, recall = hits / np.arange(1, len(hits) + 1), hits / total
    return 100 * np.mean([precision[recall >= level].max(initial=0) for level in np.linspace(0, 1, 101)])


@seeded
@given(generators)
def test_ap50_agrees_with_its_definition(rng):
    pairs = []
    for _ in range(3):
        true = [(category, rng.uniform(15, 60, 4)) for category in (CAR, CAR, PERSON, PERSON, ROAD)]
        found = [(category, box + rng.uniform(-7, 7, 4)) for category, box in true * 2 if rng.random() < 0.7]
        truth = Labels(objects=tuple(true_box(*entry) for entry in true))
        pairs.append((truth, Prediction(objects=tuple(found_box(*entry, rng.random()) for entry in found))))
    expected = {category.name: reference_ap50(pairs, category) for category in (CAR, PERSON)}
    scores = measure(AveragePrecision, pairs, [CAR, PERSON])
    assert scores.per_class == pytest.approx(expected)
    assert scores.score == pytest.approx(np.mean(list(expected.values())))


def test_average_precision_agrees_with_torchmetrics_and_prints_nothing(capsys):
    from torchmetrics.functional.detection import mean_average_precision

    rng = np.random.default_rng(0)
    true = rng.uniform(10, 140, (30, 4))
    found, chances, crowds = true + rng.uniform(-6, 6, true.shape), rng.random(30), np.arange(30) < 3
    truth = Labels(objects=tuple(true_box(CAR, *entry) for entry in zip(true, crowds, strict=True)))
    prediction = Prediction(
        objects=tuple(found_box(CAR, *entry) for entry in zip(found, chances, strict=True))
    )
    scores = measure(AveragePrecision, [(truth, prediction)])
    assert capsys.readouterr().out == ""
    labels = torch.ones(30, dtype=torch.int64)
    expected = mean_average_precision(
        [{"boxes": torch.tensor(found), "scores": torch.tensor(chances), "labels": labels}],
        [{"boxes": torch.tensor(true), "iscrowd": torch.tensor(crowds).long(), "labels": labels}],
        box_format="xywh",
    )
    assert [scores.score, scores.details["ap"], scores.details["ap75"]] == pytest.approx(
        [100 * expected[name].item() for name in ("map_50", "map", "map_75")], abs=1e-3
    )


def test_ap50_by_size():
    small, large = (0, 0, 10, 10), (20, 20, 100, 100)
    truth = Labels(objects=(true_box(CAR, small), true_box(CAR, large)))
    scores = measure(AveragePrecision, [(truth, Prediction(objects=(found_box(CAR, large, 0.9),)))])
    assert scores.per_size == pytest.approx({"small": 0, "medium": None, "large": 100})


ONE_CAR = Labels(
    np.array([[CAR.id]], np.uint16), (true_box(CAR, (0, 0, 1, 1)),), panoptic([[1]], {1: CAR.id})
)
NOTHING = Prediction(semantic=np.zeros((1, 1), np.uint16), panoptic=panoptic([[0]], {}))


@pytest.mark.parametrize("kind", [MeanIoU, AveragePrecision, PanopticQuality])
def test_no_detections_at_all_score_zero(kind):
    scores = measure(kind, [(ONE_CAR, NOTHING)])
    assert (scores.score, scores.per_class) == (0, {"car": 0})


@pytest.mark.parametrize("kind", [MeanIoU, AveragePrecision, PanopticQuality])
def test_frames_without_the_classes_are_refused(kind):
    with pytest.raises(InputError, match="person"):
        measure(kind, [(ONE_CAR, NOTHING)], [PERSON])
