import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from skimage import measure

from factory.imaging import turn_upright
from factory.labels import geometry
from factory.labels.derive import from_blobs
from factory.labels.idmaps import extents
from factory.labels.model import VOID, Instance, Labels, Mask
from factory.labels.panoptic import ids_to_rgb, rgb_to_ids
from factory.labels.rle import decode_mask, encode_mask, rasterise
from factory.recipe import load_recipe
from factory.sample import SEQUENCE, Sample
from factory.settings.data import GeometrySettings
from factory.stages.synthesise import Synthesiser
from factory.translators.controls import Control
from tests.source_files import full_mask, photo

seeded = settings(derandomize=True, deadline=None, max_examples=60)
seeds = st.integers(0, 10_000)
sides = st.integers(1, 70)


def scene(seed, width=48, height=32):
    """A gray image whose level is its class, so that pixels and labels can be compared after a move."""
    rng = np.random.default_rng(seed)
    semantic = np.zeros((height, width), np.uint16)
    for category in rng.choice([1, 2, 3, VOID], 8):
        left, top, across, down = rng.integers([0, 0, 1, 1], [width, height, 20, 20])
        semantic[top : top + down, left : left + across] = category
    labels = from_blobs(semantic)
    return Sample("scene", semantic.astype(np.uint8), labels, labels)


def assert_consistent(labels):
    """Each object is its panoptic segment, which has the object's class in the semantic map."""
    ids = labels.panoptic.ids
    assert {segment.id for segment in labels.panoptic.segments} == set(np.unique(ids)) - {0}
    for found, segment in zip(labels.objects, labels.panoptic.segments, strict=True):
        pixels = full_mask(found.mask, ids.shape)
        np.testing.assert_array_equal(pixels, ids == segment.id)
        assert set(labels.semantic[pixels]) == {found.category_id} == {segment.category_id}
        assert found.area == pixels.sum()
        assert found.mask.bbox == tuple(coco_mask.toBbox(coco_mask.encode(np.asfortranarray(pixels))))


def boxed(*boxes):
    labels = Labels(objects=tuple(Instance(1, box, box[2] * box[3] / 2) for box in boxes))
    return Sample("boxes", photo(size=(100, 50)), labels, labels)


@seeded
@given(seeds, sides, sides)
def test_resizing_takes_the_label_under_each_pixel_centre(seed, width, height):
    sample = scene(seed)
    labels = geometry.resize(sample, (width, height)).labels
    rows, columns = (
        ((np.arange(n) + 0.5) * old / n + 1e-9).astype(int) for n, old in ((height, 32), (width, 48))
    )
    np.testing.assert_array_equal(labels.semantic, sample.labels.semantic[np.ix_(rows, columns)])
    assert_consistent(labels)
    for found in labels.objects:
        (x, y, across, down), (left, top, mask_across, mask_down) = found.bbox, found.mask.bbox
        assert x - 0.501 <= left and left + mask_across <= x + across + 0.501
        assert y - 0.501 <= top and top + mask_down <= y + down + 0.501


@seeded
@given(seeds, st.integers(0, 23), st.integers(0, 15), st.integers(1, 24), st.integers(1, 16))
def test_labels_follow_a_crop_and_a_flip(seed, left, top, width, height):
    sample = scene(seed)
    moved = geometry.flip(geometry.crop(sample, left, top, width, height))
    np.testing.assert_array_equal(moved.image, sample.image[top : top + height, left : left + width][:, ::-1])
    np.testing.assert_array_equal(moved.labels.semantic.astype(np.uint8), moved.image)
    assert_consistent(moved.labels)
    assert all(found.bbox == found.mask.bbox for found in moved.labels.objects)
    assert moved.scene is moved.labels


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_turn_as_the_pixels_do(orientation):
    sample = scene(orientation)
    labels = geometry.turn_labels_upright(sample.labels, (48, 32), orientation)
    np.testing.assert_array_equal(labels.semantic.astype(np.uint8), turn_upright(sample.image, orientation))
    assert_consistent(labels)
    assert all(found.bbox == found.mask.bbox for found in labels.objects)


def test_boxes_without_masks_move_and_their_areas_follow():
    def moved(sample):
        return [(found.bbox, found.area) for found in sample.labels.objects]

    sample = boxed((10, 10, 20, 10), (80, 30, 10, 10))
    assert moved(geometry.flip(sample)) == [((70, 10, 20, 10), 100), ((10, 30, 10, 10), 50)]
    assert moved(geometry.resize(sample, (50, 200))) == [((5, 40, 10, 40), 200), ((40, 120, 5, 40), 100)]
    assert moved(geometry.crop(sample, 20, 0, 60, 50)) == [((0, 10, 10, 10), 50)]


def test_a_scene_that_differs_from_the_labels_moves_too():
    sample = Sample("filtered", scene(1).image, Labels(), scene(1).labels)
    moved = geometry.flip(sample)
    np.testing.assert_array_equal(moved.scene.semantic, sample.scene.semantic[:, ::-1])
    assert moved.labels.semantic is None


def test_the_recipe_scales_crops_and_flips():
    sample, rng = scene(0), np.random.default_rng(0)
    assert geometry.vary(geometry.scale(sample, GeometrySettings()), GeometrySettings(), rng) is sample
    assert geometry.scale(sample, GeometrySettings(short_side=64)).image.shape == (64, 96)
    assert geometry.scale(sample, GeometrySettings(size=(20, 30))).image.shape == (30, 20)
    assert geometry.vary(sample, GeometrySettings(crop=(16, 99)), rng).image.shape == (32, 16)
    recipe = GeometrySettings(crop=(99, 50), flip=0.5)
    lefts = {geometry.vary(boxed((10, 0, 5, 5)), recipe, rng).labels.objects[0].bbox[0] for _ in range(50)}
    assert lefts == {9, 10, 84, 85}


def test_impossible_geometry_is_refused():
    with pytest.raises(ValueError, match="not inside"):
        geometry.crop(scene(0), 40, 0, 16, 16)
    with pytest.raises(ValueError, match="not both"):
        GeometrySettings(short_side=32, size=(32, 32))
    with pytest.raises(ValueError, match="at least"):
        GeometrySettings(crop=(0, 32))


@seeded
@given(seeds)
def test_blobs_and_extents_agree_with_scikit_image(seed):
    labels = scene(seed).labels
    regions = measure.label(np.where(labels.semantic == VOID, 0, labels.semantic), connectivity=2)
    expected = [
        ((left, top, right - left, bottom - top), region.area)
        for region in measure.regionprops(regions)
        for top, left, bottom, right in [region.bbox]
    ]
    assert sorted(extents(labels.panoptic.ids).values()) == sorted(expected)


def test_panoptic_colours_are_cocos():
    ids = np.array([[0, 3 + 2 * 256 + 65536, 2**24 - 1]], np.int32)
    assert ids_to_rgb(ids).tolist() == [[[0, 0, 0], [3, 2, 1], [255, 255, 255]]]
    np.testing.assert_array_equal(rgb_to_ids(ids_to_rgb(ids)), ids)


@seeded
@given(seeds, sides, sides, st.sampled_from([0, 0.002, 0.5, 0.998, 1]))
def test_run_lengths_agree_with_pycocotools(seed, width, height, density):
    pixels = np.random.default_rng(seed).random((height, width)) < density
    counts = coco_mask.encode(np.asfortranarray(pixels))["counts"].decode()
    mask = decode_mask(counts, height, width)
    if pixels.any():
        np.testing.assert_array_equal(full_mask(mask, pixels.shape), pixels)
        assert encode_mask(mask, height, width) == counts
    else:
        assert mask is None is Mask.around(pixels)


@pytest.mark.parametrize("counts", [[5, 5], [10, 20], [20, -4], "", "55", "o", "~~", "é"])
def test_run_lengths_that_do_not_fit_are_refused(counts):
    with pytest.raises(ValueError):
        decode_mask(counts, 4, 4)


def test_polygons_of_two_points_are_not_taken_for_boxes():
    assert rasterise([[2, 2, 8, 8]], 16, 16) is None
    assert rasterise([[2, 2, 8, 8], [0, 0, 4, 0, 4, 4, 0, 4]], 16, 16).bbox == (0, 0, 4, 4)


def test_the_frames_of_a_sequence_share_their_crop_flip_and_stripes():
    recipe = load_recipe(None, ["geometry.crop=[20,20]", "geometry.flip=0.5", "sensor.stripes=9"])
    synthesise, image = Synthesiser(recipe, Control(inverted=False)), photo(size=(100, 50))

    def distinct(facts):
        made = (synthesise(Sample(str(number), image, facts=facts)) for number in range(5))
        return len({variant.image.tobytes() for variants in made for variant, _ in variants})

    assert (distinct({SEQUENCE: "a"}), distinct({})) == (1, 5)
