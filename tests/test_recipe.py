import subprocess
import sys

import pytest

from factory.errors import InputError
from factory.recipe import load_recipe, shipped_recipes
from factory.settings.gan import EdgeMunitSettings


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_load_and_keep_at_most_four(name):
    assert 1 <= load_recipe(name).styles.keep <= 4


@pytest.mark.parametrize(
    ("override", "read", "value"),
    [
        ("source.path=007", lambda r: r.source.path, "007"),
        ("source.path=a: b #1=x", lambda r: r.source.path, "a: b #1=x"),
        ("source.include=*D.jpg", lambda r: r.source.include, "*D.jpg"),
        ("source.include=[0-9]*.jpg", lambda r: r.source.include, "[0-9]*.jpg"),
        ("source.classes=[no, traffic light]", lambda r: r.source.classes, ("no", "traffic light")),
        ("source.classes=car,person", lambda r: r.source.classes, ("car", "person")),
        ("classes.map={bicycle: bike}", lambda r: r.classes.map, {"bicycle": "bike"}),
        ("classes.map.St. Bernard=dog", lambda r: r.classes.map, {"St. Bernard": "dog"}),
        ("output.formats=parquet", lambda r: r.output.formats, ("parquet",)),
        ("output.val_fraction=1e-1", lambda r: r.output.val_fraction, 0.1),
        ("geometry.size=[64, 48]", lambda r: r.geometry.size, (64, 48)),
        ("source.drop_empty=True", lambda r: r.source.drop_empty, True),
        ("target.path=null", lambda r: r.target.path, None),
        ("styles.sample=2", lambda r: r.styles.keep, 2),
    ],
)
def test_overrides(override, read, value):
    assert read(load_recipe("rgb_to_thermal", [override])) == value


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["sorce.path=x"], "`source.path`"),
        (["styles.kep=2"], "`styles.keep`"),
        (["translator.preset=edge_munit", "translator.loss.egde=1"], "`translator.loss.edge`"),
        (["translator.preset=grey"], "did you mean gray"),
        (["select.method=best"], "log_fsim"),
        (["styles.keep=0"], "styles.keep"),
        (["styles.keep=30"], "exceeds styles.sample"),
        (["seed=abc"], "seed"),
        (["output.val_fraction=nan"], "output.val_fraction"),
        (["output=x"], "output.path"),
        (["seed"], "key=value"),
        (["translator.weights=nowhere"], "nowhere"),
        ([f"translator.weights={__file__}"], "not a weights file"),
    ],
)
def test_mistakes_name_the_key(overrides, words):
    with pytest.raises(InputError, match=words):
        load_recipe("rgb_to_thermal", overrides)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(tmp_path, encoding):
    text = 'seed: "3"\r\n\r\ntarget:\r\nsource:\r\n  path: 사진\r\n'
    text += "translator:\r\n  preset: edge_munit\r\n  rate: 1e-3\r\n"
    (tmp_path / "job.yaml").write_bytes(text.encode(encoding))
    recipe = load_recipe(str(tmp_path / "job.yaml"))
    assert (recipe.seed, recipe.source.path, recipe.translator) == (3, "사진", EdgeMunitSettings(rate=0.001))


def test_an_override_replaces_the_files_table(tmp_path):
    (tmp_path / "job.yaml").write_text("classes:\n  map: {bus: car, truck: car}\n")
    job = str(tmp_path / "job.yaml")
    assert load_recipe(job, ["classes.map={truck: lorry}"]).classes.map == {"truck": "lorry"}
    assert load_recipe(job, ["classes.map.truck=lorry"]).classes.map == {"bus": "car", "truck": "lorry"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed: 1\nseed: 2\n", "twice"),
        ("a: &a [*a]\n", "aliases"),
        ("".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9 if n else 1}]\n" for n in range(12)), "aliases"),
        ("- 1\n", "not a recipe"),
        ("a: [", "YAML"),
    ],
)
def test_bad_files_are_named(tmp_path, text, words):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"(?s)job\.yaml.*{words}"):
        load_recipe(str(tmp_path / "job.yaml"))


@pytest.mark.parametrize("mistake", ["sorce.path=x", "source.path=nowhere"])
def test_mistakes_fail_before_ray_or_torch_load(tmp_path, mistake):
    script = (
        "import sys; from factory.cli import main; status = main(sys.argv[1:]); "
        "print(status, [name for name in ('ray', 'torch') if name in sys.modules])"
    )
    words = ["run", "rgb_to_thermal", mistake, "output.path=out"]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "2 []\n"
    assert "source.path" in done.stderr
    assert not list(tmp_path.iterdir())
