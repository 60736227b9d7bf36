from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from factory.errors import InputError
from factory.labels.model import VOID
from tests.source_files import encoded, only_sample, opened, outcomes, photo, stripes, write

CORNERS = "<xmin>4</xmin><ymin>2.5</ymin><xmax>14</xmax><ymax>12</ymax>"
PART = f"<part><name>wheel</name><bndbox>{CORNERS}</bndbox></part>"
XML = f"<annotation><object><name>자동차</name>{PART}<bndbox>{CORNERS}</bndbox></object></annotation>"
RED, GREEN = (128, 0, 0), (0, 128, 64)


@pytest.mark.parametrize(
    "text",
    [
        XML,
        f'\r\n<?xml version="1.0"?>\r\n{XML}'.replace("><", ">\r\n  <").replace(">4<", "> 4 <"),
        XML.encode("utf-8-sig"),
        XML.encode("utf-16"),
        XML.replace("bndbox", "BndBox").replace("<object>", "<size><width>0</width><height/></size><object>"),
        XML.replace("<annotation>", '<annotation xmlns="urn:x">'),
    ],
)
def test_xml_as_tools_save_it(tmp_path, text):
    source = opened(write(tmp_path, {"a.png": photo(), "a.XML": text}))
    assert [category.name for category in source.categories] == ["자동차"]
    assert [found.bbox for found in only_sample(source).labels.objects] == [(4, 2.5, 10, 9.5)]


def test_bad_xml_rejects_only_its_image(tmp_path):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(10))
    texts = {
        "a": XML,
        "cut": XML[:60],
        "cornerless": XML.replace("xmax", "w"),
        "laughs": f"<!DOCTYPE annotation [{entities}]><annotation>&e9;</annotation>",
        "outside": '<!DOCTYPE annotation [<!ENTITY e SYSTEM "../a.xml">]><annotation>&e;</annotation>',
    }
    files = {f"Annotations/{name}.xml": text for name, text in texts.items()}
    found = outcomes(opened(write(tmp_path, files | {f"JPEGImages/{name}.png": photo() for name in texts})))
    assert len(found.pop("a.png").labels.objects) == 1
    assert set(found.values()) == {"bad_annotation"}


def test_boxes_and_masks_that_say_different_things_are_not_chosen_between(tmp_path):
    files = {"JPEGImages/a.png": photo(), "Annotations/a.xml": XML, "SegmentationClass/a.png": stripes(7)}
    with pytest.raises(InputError, match=r"voc_masks.*voc_boxes.*source\.format"):
        opened(write(tmp_path / "mine", files))
    with pytest.raises(InputError, match=r"no classes\.txt"):
        opened(tmp_path / "mine", format="voc_masks")
    sample = only_sample(opened(write(tmp_path / "VOC2012", files), format="voc_masks"))
    assert sample.names[sample.labels.semantic[0, 0]] == "car"


def test_the_real_samples_have_their_files_labels(data):
    source = opened(data / "voc")
    for name, sample in outcomes(source).items():
        classes, objects = (
            np.asarray(Image.open(data / f"voc/Segmentation{kind}/{name[:-3]}png"), int)
            for kind in ("Class", "Object")
        )
        assert np.array_equal(sample.labels.semantic, np.where(classes == 255, VOID, classes))
        areas = np.bincount(objects[(classes > 0) & (classes < 255)])[1:]
        assert sorted(found.area for found in sample.labels.objects) == sorted(areas[areas > 0])
    ships = outcomes(opened(data / "sar_ships"))
    assert (len(ships), sum(len(sample.labels.objects) for sample in ships.values())) == (16, 76)
    first = ElementTree.parse(data / "voc/Annotations/2011_000003.xml").find("object/bndbox")
    boxes = outcomes(opened(data / "voc", format="voc_boxes"))["2011_000003.jpg"].labels.objects
    assert boxes[0].bbox[:2] == (float(first.findtext("xmin")), float(first.findtext("ymin")))


def painted(*colours):
    return np.array([(0, 0, 0), *colours], np.uint8)[stripes(*range(1, len(colours) + 1))]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncar:128,0,0::\nroad 2:0,128,64::\n",
        ),
        ("class_dict.csv", '\ufeffname,r,g,b\r\ncar, 128, 0, 0\r\n\r\n"road 2",0,128,64\r\n'),
        ("class_dict.csv", "class;B;G;R\ncar;0;0;128\nroad 2;64;128;0\n"),
        ("class_dict.csv", 'sep=;\n"Name";"R";"G";"B";\n"car";"128";"0";"0";\n;;;;\nroad 2;0;128;64;\n'),
        ("class_dict.csv", "Legend,,\nred,green,blue,name,note\n128.0,0,0,car,2\n0,128.0,64,road 2,paved\n"),
        ("label_colors.txt", "128 0 0\tcar\n0 128 64\troad 2\n"),
        ("class_dict.csv", "name,id,r,g,b\nbackground,0,0,0,0\ncar,1,128,0,0\nroad 2,2,0,128,64\n"),
        ("classes.txt", "car #800000\nroad 2 #008040\n"),
        ("classes.txt", "1 car (128, 0, 0)\n2 road 2 (0, 128, 64)\n"),
    ],
)
def test_colour_tables_as_tools_write_them(tmp_path, name, text):
    palette = Image.fromarray(painted(GREEN, RED)).quantize(3)
    files = {name: text, "images/a.png": photo(), "masks/a.png": painted(GREEN, RED)}
    source = opened(write(tmp_path, files | {"images/b.png": photo(), "masks/b.png": encoded(palette)}))
    assert [category.name for category in source.categories] == ["car", "road 2"]
    for sample in outcomes(source).values():
        assert np.array_equal(sample.labels.semantic, stripes(2, 1))


@pytest.mark.parametrize("line", ["car,128,,0", "car,128,0", "car,0.5,0,0", "car,300,0,0"])
def test_a_colour_that_is_not_three_levels_is_named(tmp_path, line):
    files = {"class_dict.csv": f"name,r,g,b\n{line}", "images/a.png": photo(), "masks/a.png": painted(RED)}
    with pytest.raises(InputError, match=r"class_dict\.csv: the colour of 'car' is not three levels"):
        opened(write(tmp_path, files))


def test_a_stray_edge_is_void_but_a_stray_patch_is_a_missing_class(tmp_path):
    edge, patch = painted(RED), painted(RED)
    edge[:10, 4], patch[:3, 10:13] = (64, 0, 0), GREEN
    files = {"classes.txt": "car 128 0 0", "masks/edge.png": edge, "masks/patch.png": patch}
    found = outcomes(
        opened(write(tmp_path, files | {"images/edge.png": photo(), "images/patch.png": photo()}))
    )
    assert found["patch.png"] == "unknown_mask_id"
    assert (found["edge.png"].labels.semantic == VOID).sum() == 10 and "stray_colours" in found[
        "edge.png"
    ].notes


def test_each_listed_image_is_in_one_split_or_is_a_reject(tmp_path):
    files = {f"JPEGImages/{name}.png": photo() for name in "abc"} | {
        f"Annotations/{name}.xml": XML for name in "abc"
    }
    lists = {"ImageSets/Main/trainval.txt": "a\nb\ngone\n", "ImageSets/Main/Validation.txt": "b\n"}
    found = opened(write(tmp_path, files | lists)).items.select(["split", "source_id", "reason"]).to_pylist()
    expected = [("train", "a.png", None), ("train", "gone", "missing_image"), ("val", "b.png", None)]
    assert [tuple(item.values()) for item in found] == expected


def test_masks_that_lack_a_boxs_class_do_not_stand_in_for_it(tmp_path):
    files = {
        "JPEGImages/a.png": photo(),
        "Annotations/a.xml": XML,
        "classes.txt": "background\n자동차\n30 zone",
    }
    files |= {"SegmentationObject/a.png": stripes(1), "SegmentationClass/a.png": stripes(1)}
    assert opened(write(tmp_path, files)).format == "voc_masks"
    with pytest.raises(InputError, match="several sets of labels"):
        opened(write(tmp_path, {"SegmentationClass/a.png": stripes(2)}))
