import cv2
import numpy as np
import piq
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from factory.errors import Reject
from factory.labels.derive import from_blobs, from_boxes, from_semantic
from factory.labels.model import Instance, Labels
from factory.sample import Sample
from factory.settings.selection import SelectSettings
from factory.stages.select import select

OBJECT = np.s_[20:36, 24:40]


def blocks(seed, side=64):
    coarse = np.random.default_rng(seed).integers(40, 160, (8, 8), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_NEAREST)


def noisy(image, seed, strength):
    return (
        (image + np.random.default_rng(seed).normal(0, strength, image.shape)).clip(0, 255).astype(np.uint8)
    )


def choose(source, candidates, keep, method="varied", labels=None):
    sample = Sample("a", source, labels or Labels())
    return select(sample, torch.from_numpy(np.stack(candidates)), SelectSettings(method=method), keep)


@pytest.mark.parametrize("method", ["log_fsim", "fsim", "log_ssim", "ssim"])
def test_the_published_rules_rank_by_similarity(method):
    source = blocks(0)
    kept, scores = choose(source, [noisy(source, 1, strength) for strength in (30, 2, 60, 10)], 3, method)
    assert kept == [1, 3, 0]
    assert len(scores) == 4


def test_the_reported_scores_are_piqs():
    source = blocks(0)
    candidates = [noisy(source, 1, 5), blocks(2)]
    batches = [torch.from_numpy(image)[None, None].float() for image in (source, *candidates)]
    expected = [piq.fsim(batches[0], batch, data_range=255, chromatic=False).item() for batch in batches[1:]]
    assert choose(source, candidates, 1, "fsim")[1] == pytest.approx(expected, abs=1e-3)


def test_a_candidate_that_lost_the_scene_is_dropped():
    source = blocks(0)
    static = noisy(np.full_like(source, 128), 1, 40)
    kept, _ = choose(source, [static, *(noisy(source, seed, 1) for seed in range(4))], 4)
    assert sorted(kept) == [1, 2, 3, 4]


@pytest.mark.parametrize("kind", ["semantic", "instances", "boxes"])
def test_a_candidate_that_hides_an_object_is_dropped(kind):
    semantic = np.zeros((64, 64), np.uint16)
    semantic[OBJECT] = 1
    labels = {
        "semantic": from_semantic(semantic),
        "instances": from_blobs(semantic),
        "boxes": from_boxes([Instance(1, (24, 20, 16, 16), 256)]),
    }[kind]
    hidden = blocks(0)
    hidden[16:40, 16:48] = 100
    shown = hidden.copy()
    shown[OBJECT] = 130
    assert choose(hidden, [hidden, shown], 1)[0] == [0]
    assert choose(hidden, [hidden, shown], 1, labels=labels)[0] == [1]


def test_a_negative_has_kept_its_structure():
    source = blocks(0)
    _, (copy, negative, unrelated) = choose(source, [source, 255 - source, blocks(1)], 1)
    assert negative == pytest.approx(copy, abs=1e-3)
    assert unrelated < copy - 0.1


def test_a_repeat_gives_way_to_another_look():
    source = blocks(0)
    candidates = [source, source + 9, 255 - source, 246 - source]
    assert choose(source, candidates, 2)[0] == [0, 2]


def test_sound_candidates_are_kept_as_drawn_not_by_score():
    kept, scores = choose(blocks(0), [blocks(seed) for seed in range(1, 9)], 3)
    assert kept == [0, 1, 2]
    assert np.argmax(scores) not in kept


@pytest.mark.parametrize("method", ["varied", "log_fsim"])
def test_blank_candidates_are_never_kept(method):
    source = blocks(0)
    blank = np.full_like(source, 7)
    assert choose(source, [blank, source, blank], 2, method)[0] == [1]
    with pytest.raises(Reject, match="blank_output"):
        choose(source, [blank, blank], 1, method)


def test_previews_and_full_candidates_give_the_same_choice():
    source = blocks(0, 512)
    full = [blocks(1, 512), source, source + 9, 255 - source]
    assert choose(source, full, 2) == choose(source, [image[::2, ::2] for image in full], 2)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(16, 70), st.integers(16, 70), st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_it_keeps_as_many_distinct_candidates_as_asked(height, width, count, keep, seed):
    rng = np.random.default_rng(seed)
    source, *candidates = rng.integers(0, 256, (count + 1, height, width), np.uint8)
    labels = from_blobs((rng.random((height, width)) < 0.05).astype(np.uint16))
    kept, scores = choose(source, candidates, keep, labels=labels)
    assert len(set(kept)) == len(kept) == min(keep, count)
    assert np.isfinite(scores).all()
