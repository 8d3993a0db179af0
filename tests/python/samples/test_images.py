"""Folders of images as samples."""

import io
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

import burnish
from burnish._readers import read_samples
from tests.python.samples import warns
from tests.support import QUICK, QUICK_FLAGS, make_model, value

RAW = ("u8", ("batch", 2, 2, 3))
FLOATS = ("f32", ("batch", 3, 2, 2))
OPEN = ("f32", None)
NEUTRAL = {"mean": [0], "std": [1], "scale": 1}
ORANGE = (200, 100, 50)
ANIMALS = {"id2label": {"0": "tench, Tinca tinca", "1": "sea lion", "2": "Cat", "3": "dog"}}
WORDNET = "n01 tench\nn02 sea lion\nn03 cat\nn04 dog\n"


def save(path, image=ORANGE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.new("RGB", (4, 4), image) if isinstance(image, tuple) else image).save(path, **options)
    return path


def noise(height, width):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "data" / "photos"


@pytest.fixture
def read(tmp_path, photos):
    """Each keyword is a side file. Gives the samples' arrays, stacked."""

    def read(path=photos, takes=RAW, classes=None, **files):
        if takes == RAW:
            files.setdefault("preprocessing", {}).setdefault("scale", 1)
        texts = {f"{name}.json": json.dumps(settings) for name, settings in files.items()}
        texts |= {"classes.txt": classes} if classes else {}
        for name, text in texts.items():
            (tmp_path / f"side-{name}").write_text(text)
        side_files = {name: tmp_path / f"side-{name}" for name in texts}
        samples = read_samples(path, side_files, [("x", *takes)], [], "")
        read.guess = samples.guess()
        rows = [samples.get(index) for index in range(len(samples))]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    return read


@pytest.fixture
def tree(photos, read):
    """Makes the files, and gives the position in `files` and the label of each sample."""

    def tree(*files, **options):
        for index, file in enumerate(files):
            save(photos / file, (index, 0, 0), format="PNG")
        arrays = read(**options)
        order = arrays["x"][:, 0, 0, 0].tolist()
        return (
            list(zip(order, arrays["labels"].tolist(), strict=True))
            if "labels" in arrays
            else order
        )

    return tree


@pytest.mark.parametrize(
    ("file", "image", "colour"),
    [
        ("a.JPG", Image.new("RGB", (5, 3), ORANGE), ORANGE),
        ("a.jpg", Image.new("CMYK", (4, 4), (55, 155, 205, 0)), ORANGE),
        ("a.jpeg", Image.new("L", (1, 1), 90), (90, 90, 90)),
        ("a.png", Image.new("RGBA", (4, 4), (*ORANGE, 128)), ORANGE),
        ("a.png", Image.new("LA", (4, 4), (90, 128)), (90, 90, 90)),
        ("a.png", Image.new("1", (4, 4), 1), (255, 255, 255)),
        ("a.png", Image.new("I;16", (4, 4), 90 * 257), (90, 90, 90)),
        ("a.pgm", Image.new("I;16", (4, 4), 90 * 257), (90, 90, 90)),
        ("a.tiff", Image.new("F", (4, 4), 0.4), (102, 102, 102)),
        ("a.gif", Image.new("RGB", (4, 4), ORANGE).quantize(), ORANGE),
        ("a.webp", Image.new("RGB", (4, 4), ORANGE), ORANGE),
        ("a.bmp", Image.new("RGB", (4, 4), ORANGE), ORANGE),
    ],
)
def test_every_kind_of_image_becomes_rgb(read, photos, file, image, colour):
    pixels = read(save(photos / file, image))["x"]
    assert (pixels.dtype, pixels.shape) == (np.uint8, (1, 2, 2, 3))
    np.testing.assert_allclose(pixels[0, 1, 1], colour, atol=2)


def test_exif_turns_an_image_upright(read, photos):
    exif = Image.Exif()
    exif[274] = 6
    upright = noise(2, 2)
    save(photos / "a.png", upright.transpose(Image.Transpose.ROTATE_90), exif=exif)
    assert read()["x"][0].tolist() == np.asarray(upright).tolist()


def test_stray_files_are_passed_over_and_the_order_is_by_name(tree):
    stray = (".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a.jpg", ".cache/a.png", "notes/a.txt")
    assert tree("b.PNG", "a.jpg", *stray) == [1, 0]


def test_links_are_followed_but_not_in_circles(tree, photos, tmp_path):
    save(tmp_path / "elsewhere" / "a.png", (7, 0, 0))
    (photos / "cat").mkdir(parents=True)
    (photos / "dog").symlink_to(tmp_path / "elsewhere")
    (photos / "cat" / "up").symlink_to(tmp_path)
    (photos / "cat" / "self").symlink_to("self")
    (photos / "cat" / "z.png").symlink_to(tmp_path / "elsewhere" / "a.png")
    assert tree("cat/deep/er/a.png", config=ANIMALS) == [(0, 2), (7, 2), (7, 3)]


def test_unreadable_images_are_left_out_early(tree, photos):
    jpeg = io.BytesIO()
    noise(64, 64).save(jpeg, "JPEG")
    (photos / "cat").mkdir(parents=True)
    (photos / "cat" / "a.jpg").write_bytes(jpeg.getvalue()[:-500])
    (photos / "cat" / "b.jpg").write_text("<html>Not found</html>")
    (photos / "cat" / "c.png").touch()
    (photos / "cat" / "d.png").symlink_to("gone.png")
    with pytest.raises(burnish.InputError, match=r"4 of 5 images cannot be read.*\nReplace"):
        tree("dog/a.png", config=ANIMALS)
    with warns(f"4 of 81 images cannot be read and are left out; the first is {photos}/cat/a.jpg"):
        assert len(tree(*(f"dog/{n}.png" for n in range(76)), config=ANIMALS)) == 77


@pytest.mark.parametrize("file", ["a.jpg", "a.png"])
def test_data_after_an_image_does_no_harm(read, photos, file):
    with save(photos / file).open("ab") as end:
        end.write(b"a phone's trailer")
    assert len(read()["x"]) == 1


def test_an_image_is_decoded_only_when_it_is_used(photos):
    save(photos / "a.png")
    data = save(photos / "b.png", noise(16, 16)).read_bytes()
    (photos / "b.png").write_bytes(data[:60] + data[-12:])
    with warns("red comes first"):
        samples = read_samples(photos, {}, [("x", *RAW)], [], "")
    assert samples.get(0)["x"][0, 0].tolist() == list(ORANGE)
    with pytest.raises(burnish.InputError, match=r"b\.png: the image cannot be read: .*\nReplace"):
        samples.get(1)


def test_a_folder_without_usable_images(read, photos):
    photos.mkdir(parents=True)
    (photos / "a.wav").touch()
    with pytest.raises(burnish.InputError, match=r"the folder has no images, only 'a\.wav'"):
        read()
    (photos / "a.HEIC").write_text("ftypheic")
    with pytest.raises(burnish.InputError, match=r"a\.HEIC: it is in no format that is read"):
        read()


@pytest.mark.parametrize(
    ("folder", "options", "label"),
    [
        ("dog", {"config": ANIMALS}, 3),
        ("Sea_Lion", {"config": ANIMALS}, 1),
        ("tinca tinca", {"config": ANIMALS}, 0),
        ("n99-sea-lion", {"config": ANIMALS}, 1),
        ("003", {"config": ANIMALS}, 3),
        ("7", {}, 7),
        ("n03", {"classes": WORDNET}, 2),
        ("sea lion", {"classes": WORDNET}, 1),
        ("Tinca_tinca", {"classes": WORDNET, "config": ANIMALS}, 0),
        ("cardigan", {"classes": "Cardigan, corgi\ncardigan\n"}, 1),
        ("Cardigan", {"classes": "Cardigan, corgi\ncardigan\n"}, 0),
        ("train", {"classes": "bus\ntrain\n"}, 1),
        ("b", {"config": {"pretrained_cfg": {"label_names": ["a", "b"]}}}, 1),
        ("val/dog", {"config": ANIMALS}, 3),
        ("unpacked/v2/dog/images", {"config": ANIMALS}, 3),
    ],
)
def test_a_lone_folder_gets_its_own_class(tree, folder, options, label):
    assert tree(f"{folder}/a.png", **options) == [(0, label)]


def test_of_several_splits_one_is_read(tree):
    with warns("of the splits 'test', 'train', 'val', only 'val' is read"):
        assert tree("train/cat/a.png", "val/dog/a.png", "test/a.png", config=ANIMALS) == [(1, 3)]


def test_a_flat_split_has_no_labels(tree):
    assert tree("val2017/a.png", config=ANIMALS) == [0]


@pytest.mark.parametrize(
    ("folders", "options", "expected", "message"),
    [
        (("cat", "emu"), {"config": ANIMALS}, [(0, 2), (1, -1)], "the folder 'emu', so 1 of 2"),
        ((".", "cat"), {"config": ANIMALS}, [(0, -1), (1, 2)], "are in no class's folder"),
        (("3", "4"), {"config": ANIMALS}, [0, 1], "'4' is not among the model's classes, 0 to 3"),
        (("cat", "dog"), {}, [0, 1], "'cat', 'dog', so the samples have no labels"),
        (("n01", "n03"), {"config": ANIMALS}, [0, 1], "give --classes FILE"),
        (("crane",), {"classes": "n01 crane\nn02 crane"}, [0], "several of the model's classes"),
    ],
)
def test_folders_that_name_no_class(tree, folders, options, expected, message):
    with warns(message):
        assert tree(*(f"{folder}/a.png" for folder in folders), **options) == expected


def test_a_list_of_classes_beside_the_folder(tree, photos):
    photos.mkdir(parents=True)
    listed = photos.parent / "classes.txt"
    listed.write_text(WORDNET)
    files = ("n02/a.png", "n04/a.png")
    assert tree(*files, config=ANIMALS) == [(0, 1), (1, 3)]
    with warns(f"If {listed} has a line per class in the order of the model's outputs"):
        assert tree(*files) == [0, 1]
    for wrong in (WORDNET + "n05 emu", "\n".join(reversed(WORDNET.splitlines()))):
        listed.write_text(wrong)
        with warns("no single class of the model matches the folders 'n02', 'n04'"):
            assert tree(*files, config=ANIMALS) == [0, 1]


def test_the_users_classes_must_be_as_many_as_the_models(tree):
    with pytest.raises(
        burnish.InputError, match=r"has 2 lines, but the model has 4.*\n.*--classes"
    ):
        tree("a.png", config=ANIMALS, classes="cat\ndog")


@pytest.mark.parametrize("config", [{"architectures": ["Dinov2Model"]}, {"num_classes": 0}])
def test_an_embedding_model_takes_a_tree_of_classes(tree, config):
    assert tree("0/a.png", "cat/a.png", config=config) == [0, 1]


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        (None, (3, 4, 6)),
        (("n", "c", "h", "w"), (3, 4, 6)),
        ((1, 1, 4, 6), (1, 4, 6)),
        (("n", None, None, 3), (4, 6, 3)),
        (("n", "h", "w", "channels"), (4, 6, 3)),
        (("n", 4, 6, "c"), (4, 6, 3)),
        (("n", 4, 6), (4, 6)),
        ((3, 4, 6), (3, 4, 6)),
    ],
)
def test_the_input_decides_the_layout(read, photos, declared, shape):
    image = noise(4, 6)
    save(photos / "a.png", image)
    expected = np.asarray(image if 3 in shape else image.convert("L"))
    expected = expected.transpose(2, 0, 1) if shape[0] == 3 else expected.reshape(shape)
    pixels = read(takes=("f32", declared), preprocessing={"image_size": [4, 6], **NEUTRAL})["x"]
    assert (pixels.dtype, pixels[0].tolist()) == (np.float32, expected.tolist())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"mean": [0.5], "std": [0.25]}, (np.array(ORANGE) / 255 - 0.5) / 0.25),
        ({"scale": 1}, ORANGE),
        ({"scale": 1, "mean": [10, 20, 30], "bgr": True}, (40, 80, 170)),
    ],
)
def test_the_users_normalization(read, photos, options, expected):
    pixels = read(save(photos / "a.png"), FLOATS, preprocessing=options)["x"]
    np.testing.assert_allclose(pixels[0, :, 0, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "rows", "columns"),
    [({"resize": 6}, [2, 3], [5, 6]), ({"resize": 0}, [1, 4], [3, 9]), ({}, [1, 4], [4, 7])],
)
def test_the_users_framing(read, photos, options, rows, columns):
    image = noise(6, 12)
    pixels = read(
        save(photos / "a.png", image), preprocessing=options | {"interpolation": "nearest"}
    )
    assert pixels["x"][0].tolist() == np.asarray(image)[rows][:, columns].tolist()


def test_guesses_are_announced(read, photos):
    with pytest.warns(burnish.BurnishWarning) as caught:
        pixels = read(save(photos / "a.png"), OPEN)["x"]
    size, mean = (str(warning.message) for warning in caught)
    assert re.search(r"224x224.\n.*--image-size", size)
    assert re.search(r"ImageNet's mean \(0.485, 0.456, 0.406\).*\nGive --mean and --std", mean)
    assert re.search(r"224x224; .*\n.*--image-size.*--mean 0.485,0.456,0.406 --std", read.guess)
    assert pixels.shape == (1, 3, 224, 224)
    assert pixels[0, 2, 0, 0] == pytest.approx((50 / 255 - 0.406) / 0.225)


def test_a_layout_that_the_input_hides_is_a_guess(read, photos):
    options = {"image_size": [2, 2], **NEUTRAL}
    with warns("does not show where its channels are"):
        read(save(photos / "a.png"), ("f32", (None,) * 4), preprocessing=options)
    assert read.guess


def test_nothing_lossy_is_judged_on_a_guess(photos):
    nodes = [helper.make_node("ReduceMean", ["x"], ["means"], axes=[2, 3], keepdims=0)]
    model = make_model(nodes, [value("x", ["batch", 3, 2, 2])], [value("means", ["batch", 3])])
    for index in range(4):
        save(photos / f"{index}.png", (200, 60 * index, 0))
    with warns("ImageNet's mean"):
        package = burnish.optimize(model, photos, **QUICK)
        assert any("is a guess" in note for note in package.report["notes"])
        for source in (model, package):
            with pytest.raises(burnish.InputError, match=r"nothing lossy .*\nGive --mean"):
                burnish.optimize(source, photos, max_drop="1%", **QUICK)
        with pytest.raises(burnish.InputError, match="nothing lossy"):
            burnish.quantize(model, photos)


def test_a_processors_own_file_comes_first(read, photos):
    older = {"image_processor_type": "ViTImageProcessor"}
    nested = {"image_processor": older | {"image_mean": 0, "image_std": 2, "do_rescale": False}}
    pixels = read(
        save(photos / "a.png"), FLOATS, processor_config=nested, preprocessor_config=older
    )
    assert pixels["x"][0, :, 0, 0].tolist() == [100, 50, 25]
    assert not read.guess


def test_a_png_with_a_wrong_checksum(read, photos):
    data = save(photos / "a.png", compress_level=0).read_bytes()
    (photos / "a.png").write_bytes(data[:-13] + bytes([data[-13] ^ 1]) + data[-12:])
    with pytest.raises(burnish.InputError, match="the image cannot be read"):
        read()


def test_raw_pixels_are_not_normalized(read, photos):
    with warns("takes raw pixels, so there is no use for --mean"):
        pixels = read(save(photos / "a.png"), preprocessing={"mean": [0.5]})["x"]
    assert pixels[0, 0, 0].tolist() == list(ORANGE)


def test_another_size_keeps_the_models_share_of_the_image(read, photos):
    image = noise(8, 8)
    config = {"pretrained_cfg": {"input_size": [3, 50, 50], "crop_pct": 0.25}}
    pixels = read(save(photos / "a.png", image), config=config)["x"]
    assert pixels[0].tolist() == np.asarray(image)[3:5, 3:5].tolist()


@pytest.mark.parametrize(
    ("takes", "options", "cause", "next_step"),
    [
        (("f32", ("n", 16)), {}, "the model takes x: float32[n,16]", ".npz"),
        (("f32", ("n", 4, 8, 8)), {}, "1 or 3 channels", ".npz"),
        (FLOATS, {"image_size": [4, 4]}, "4x4, but the model takes x: float32", "Leave out"),
        (FLOATS, {"resize": 1}, "--resize 1 is too small for a crop of 2x2", "2 or more"),
        (FLOATS, {"mean": [104, 117, 123]}, "scaled to 0..1", "--scale 1"),
        (("f32", (1, 1, 2, 2)), {"std": [1, 2, 3]}, "3 numbers, but", "--std one number"),
    ],
)
def test_refusals(read, photos, takes, options, cause, next_step):
    with pytest.raises(burnish.InputError) as error:
        read(save(photos / "a.png"), takes, preprocessing=options)
    first, second = str(error.value).splitlines()
    assert cause in first
    assert next_step in second


def test_images_for_a_model_of_text(photos):
    with pytest.raises(burnish.InputError, match=r"takes input_ids: int64.\nGive text"):
        read_samples(save(photos / "a.png"), {}, [("input_ids", "i64", None)], [], "")


def test_an_unknown_processor_needs_the_users_options(read, photos):
    path, processor = save(photos / "a.png"), {"image_processor_type": "YolosImageProcessor"}
    with pytest.raises(burnish.Unsupported, match=r"Yolos.*\nGive --image-size, --resize, --mean"):
        read(path, OPEN, preprocessor_config=processor)
    pixels = read(
        path, FLOATS, preprocessor_config=processor, preprocessing=NEUTRAL | {"resize": 0}
    )
    assert pixels["x"][0, :, 0, 0].tolist() == list(ORANGE)


@pytest.fixture
def same_as(read, photos):
    """Compares with a library's transform, on images whose margins round in different ways."""

    def same_as(transform, atol=1e-5, **files):
        images = [noise(*size) for size in ((301, 200), (97, 131), (240, 333), (64, 64))]
        for index, image in enumerate(images):
            save(photos / f"{index}.png", image)
        expected = np.stack([np.asarray(transform(image)) for image in images])
        np.testing.assert_allclose(read(takes=OPEN, **files)["x"], expected, atol=atol)

    return same_as


def timm_transform(config):
    data = pytest.importorskip("timm.data")
    return data.create_transform(
        **data.resolve_data_config(pretrained_cfg=config["pretrained_cfg"])
    )


def hub_file(model, name):
    hub = pytest.importorskip("huggingface_hub")
    return json.loads(Path(hub.hf_hub_download(model, name)).read_text())


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize("size", [(33, 33), (32, 48)])
def test_timms_ways_to_crop(same_as, mode, size):
    config = {"pretrained_cfg": {"input_size": [3, *size], "crop_pct": 0.9, "crop_mode": mode}}
    same_as(timm_transform(config), config=config)


@pytest.mark.parametrize(
    "family",
    [
        "Beit",
        "Bit",
        "CLIP",
        "ConvNext",
        "DeiT",
        "MobileNetV1",
        "MobileNetV2",
        "MobileViT",
        "Siglip",
        "ViT",
    ],
)
def test_the_defaults_of_transformers_processors(same_as, family):
    processor = getattr(pytest.importorskip("transformers"), f"{family}ImageProcessorPil")()
    for settings in ({"image_processor_type": f"{family}ImageProcessor"}, processor.to_dict()):
        same_as(lambda image: processor(image).pixel_values[0], preprocessor_config=settings)


@pytest.mark.hub
def test_a_timm_model(same_as):
    config = hub_file("timm/resnet18.a1_in1k", "config.json")
    same_as(timm_transform(config), config=config)


@pytest.mark.hub
@pytest.mark.parametrize(
    "model", ["google/vit-base-patch16-224", "microsoft/resnet-50", "facebook/dinov2-small"]
)
# torchvision's resampling is up to two levels of 255 away from Pillow's.
@pytest.mark.parametrize(("backend", "atol"), [("pil", 1e-5), ("torchvision", 0.036)])
def test_a_transformers_model(same_as, model, backend, atol):
    processors = pytest.importorskip("transformers").AutoImageProcessor
    processor = processors.from_pretrained(model, backend=backend)
    files = {name: hub_file(model, f"{name}.json") for name in ("config", "preprocessor_config")}
    same_as(lambda image: processor(image).pixel_values[0], atol, **files)


def test_real_photographs(shared, tmp_path):
    folder = shared / "data" / "imagenet"
    ids = [line.split()[0] for line in (folder / "classes.txt").read_text().splitlines()]
    (tmp_path / "config.json").write_text('{"num_classes": 1000}')
    with warns("red comes first"):
        samples = read_samples(
            folder, {"config.json": tmp_path / "config.json"}, [("x", *RAW)], [], ""
        )
    labels = [int(samples.get(index)["labels"]) for index in range(0, len(samples), 20)]
    assert labels == [ids.index(path.name) for path in sorted((folder / "val").iterdir())[::20]]


def test_options_travel_in_the_package(cli):
    nodes = [helper.make_node("ReduceMean", ["x"], ["means"], axes=[2, 3], keepdims=0)]
    model = make_model(nodes, [value("x", ["batch", 3, "h", "w"])], [value("means", ["batch", 3])])
    onnx.save(model, cli.folder / "net.onnx")
    (cli.folder / "names.txt").write_text("blue\ngreen\nred\n")
    for index in range(6):
        save(cli.folder / "photos" / "red" / f"{index}.png", (200, index, 0))
        save(cli.folder / "photos" / "blue" / f"{index}.png", (0, index, 100))

    options = ("--image-size", "8", "--scale", "1", "--std", "2", "--bgr", "--classes", "names.txt")
    finished = cli("optimize", "net.onnx", "--data", "photos", *options, *QUICK_FLAGS, "--json")
    assert finished.expect(0).json()["samples"]["labelled"]
    finished = cli("run", "net.burnish", "--data", "photos/red/2.png", "-o", "out.npz").expect(0)
    assert "warning" not in finished.err
    assert np.load(cli.folder / "out.npz")["means"].tolist() == [[0, 1, 100]]
