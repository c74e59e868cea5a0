"""Reading test sets: folders of classes, COCO files and their pictures."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import models
from labelled_pictures import save, write_coco
from mxflow import InvalidError
from mxflow._bench.accuracy import pictures
from mxflow._bench.accuracy.class_folders import read_class_folders
from mxflow._bench.accuracy.coco_file import read_coco
from mxflow._bench.accuracy.labelled import Box, survey
from mxflow._bench.accuracy.settings import Settings
from mxflow._bench.subject import Subject
from mxflow._calibration import Preprocessing
from mxflow._console import Progress

pytestmark = pytest.mark.usefixtures("folder")

NOISE = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)


def decode(path):
    return pictures.decode(Path(path), Image, upright=True)


def surveyed(path, **options):
    settings = Settings(Path(path), **options)
    return survey(read_class_folders(Path(path)) if Path(path).is_dir() else read_coco(settings), settings, Progress())


def test_pictures_come_out_as_mxrun_shows_them():
    for orientation in range(1, 9):
        save(f"all/turn{orientation}.png", NOISE[..., :3], orientation=orientation)
    save("all/alpha.png", NOISE)
    save("all/grey.png", NOISE[..., 0])
    save("all/grey_alpha.png", NOISE[..., :2])
    save("all/grey16.png", NOISE.view(np.uint16)[..., 0])
    save("all/bits.png", NOISE[..., 0] > 127)
    save("all/plain.bmp", NOISE[..., :3])
    save("all/turned.jpg", (200, 90, 30), orientation=6, quality=100)
    Image.fromarray(NOISE[..., :3]).quantize(8).save("all/palette.png", transparency=2)
    Image.new("CMYK", (9, 6), (10, 200, 90, 40)).save("all/cmyk.jpg", quality=100)
    onnx.save(models.model("g (uint8[1, h, w, 3] x) => (uint8[1, h, w, 3] y) { y = Identity(x) }"), "same.onnx")
    subject = Subject(Path("same.onnx").absolute(), {}, 1)
    frames = subject.frames(["all"], Preprocessing(), 100)
    assert len(frames) == 17
    for frame in frames:
        name, shown = frame["x"].parent.name, np.load(frame["x"])[0]
        np.testing.assert_allclose(decode(f"all/{name}").astype(int), shown, atol=1, err_msg=name)
        assert pictures.inspect(Path("all", name), Image).upright_size == shown.shape[1::-1]
    subject.close()


@pytest.mark.parametrize("suffix", ["webp", "tif"])
def test_other_formats_are_turned_once(suffix):
    path = save(f"a.{suffix}", NOISE[..., :3], orientation=6, lossless=True)
    np.testing.assert_array_equal(decode(path), np.rot90(NOISE[..., :3], -1))
    assert pictures.inspect(path, Image).upright_size == (6, 9)


def test_folders_are_sorted_as_training_sorts_them_and_strays_are_told():
    for name in ("set/b/1.PNG", "set/b/deep/2.jpeg", "set/B/1.bmp", "set/a10/1.png", "set/a9/1.png", "set/loose.png"):
        save(name)
    for name in ("set/.cache/1.png", "set/__MACOSX/b/1.png", "set/b/._1.png"):
        save(name)
    for name in ("set/b/Thumbs.db", "set/b/notes.txt"):
        Path(name).write_text("x")
    Path("set/empty").mkdir()
    Path("set/b/circle").symlink_to(".")
    found = surveyed("set")
    assert [category.name for category in found.categories] == ["B", "a10", "a9", "b", "empty"]
    assert [sample.category for sample in found.samples] == [0, 1, 2, 3, 3]
    assert "skipped: 'set/loose.png', 'set/b/notes.txt'." in found.findings[0]
    assert "without a picture: 'empty'" in found.findings[1]


@pytest.mark.parametrize(
    ("files", "message"),
    [(["1.png"], "no subfolder with pictures"), (["train/a/1.png", "val/a/1.png"], "parts, not classes.*'set/val'")],
)
def test_a_folder_at_the_wrong_level_is_refused(files, message):
    for name in files:
        save(f"set/{name}")
    with pytest.raises(InvalidError, match=message):
        surveyed("set")


def test_a_limit_takes_from_all_classes():
    for number in range(12):
        save(f"set/{number // 4}/{number}.png")
    assert [sample.category for sample in surveyed("set", limit=3).samples] == [0, 1, 2]


def test_every_damaged_picture_is_found_before_anything_runs():
    large = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    good = save("set/a/good.jpg", large)
    for suffix in ("jpg", "png", "bmp"):
        path = save(f"set/a/cut.{suffix}", large)
        path.write_bytes(path.read_bytes()[:-500])
    Path("set/a/empty.jpg").touch()
    Path("set/a/page.jpg").write_text("<html>404</html>")
    Path("set/a/link.jpg").symlink_to("gone.jpg")
    with pytest.raises(InvalidError, match="6 of 7 are unreadable; --skip-unreadable leaves them out") as caught:
        surveyed("set")
    assert len(caught.value.faults) == 7
    found = surveyed("set", skip_unreadable=True)
    assert ([sample.path for sample in found.samples], len(found.unreadable)) == ([good], 6)
    good.unlink()
    with pytest.raises(InvalidError, match=r"6 of 6 are unreadable$"):
        surveyed("set", skip_unreadable=True)


def test_copies_are_known_by_their_bytes():
    tests = [save(f"test/{colour}.bmp", colour) for colour in ("red", "green", "blue")]
    save("train/class/renamed.bmp", "green")
    save("train/class/red.bmp", (1, 2, 3))
    assert (pictures.count_copies(tests, Path("train")), pictures.count_copies(tests, Path("test"))) == (1, 3)


@pytest.fixture
def document():
    save("set/a.png")
    save("set/more/b.png")
    images = [("a.png", 24, 16), ("more/b.png", 24, 16)]
    return write_coco("set/coco.json", images, [(0, 7, [2, 3, 10, 5])], {7: "cat", 3: "dog"})


def reread(document, encoding="utf-8"):
    Path("set/coco.json").write_text(json.dumps(document), encoding=encoding)
    return surveyed("set/coco.json")


def test_a_coco_file_keeps_pictures_without_annotations(document):
    save("set/unlisted.png")
    found = reread(document)
    assert found.categories == [("dog", 3, False), ("cat", 7, True)]
    assert [sample.boxes for sample in found.samples] == [(Box(1, (2, 3, 10, 5), 50, False),), ()]
    assert "without annotations, 1 of 2" in found.findings[1]
    assert "skipped: 'set/unlisted.png'" in found.findings[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_coco_file_reads_alike_however_it_was_exported(document, encoding):
    clean = reread(document)
    document["images"].reverse()
    document["images"][0] |= {"file_name": "more\\b.png", "width": "24", "height": 16.0}
    document["annotations"][0] |= {"image_id": "0", "category_id": 7.0, "bbox": ["2", 3, 10.0, 5], "iscrowd": False}
    document["annotations"][0] |= {"area": None, "segmentation": []}
    assert reread(document, encoding) == clean


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("annotations", {"image_id": 9}, r"annotations\[0\]: none of the 'images' has the id 9"),
        ("annotations", {"category_id": 0}, "none of the 'categories' has the id 0"),
        ("annotations", {"bbox": None}, "'bbox' is missing"),
        ("annotations", {"bbox": [1, 2, 3]}, r"'bbox' is not \[left"),
        ("annotations", {"bbox": [1, 2, "3,5", 4]}, "'3,5', which is not a number"),
        ("annotations", {"bbox": [9, 9, -3, 4]}, "negative width"),
        ("annotations", {"bbox": [0.5, 0.5, 0.2, 0.1]}, "shares of their pictures"),
        ("annotations", {"bbox": [14, 10, 23, 15]}, "only as two corners"),
        ("annotations", {"iscrowd": "perhaps"}, "not 0 or 1"),
        ("images", {"id": 1}, "several of the 'images' have the id '1'"),
        ("images", {"file_name": "more/b.png"}, "more than once"),
        ("images", {"file_name": "gone.png"}, "there is no file 'set/gone.png'"),
        ("images", {"width": 48, "height": 32}, "is 24x16, but its labels are for 48x32"),
        ("categories", {"name": ""}, r"categories\[0\]: 'name' is missing"),
    ],
)
def test_a_fault_in_a_coco_file_is_told_with_its_place(document, part, change, message):
    document[part][0] |= change
    with pytest.raises(InvalidError, match=message):
        reread(document)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"images": [,]}', "coco.json:2:12: not JSON"),
        (" \n", "the file is empty"),
        ('[{"image_id": 1}]', "a list holds results"),
        ('{"images": [], "categories": []}', "lacks 'annotations'"),
        ('{"images": [], "categories": [], "annotations": []}', "no annotations"),
        ('{"images": [], "images": []}', "'images' is given twice"),
    ],
)
def test_what_is_no_coco_file_is_refused(text, message):
    Path("coco.json").write_text(text)
    with pytest.raises(InvalidError, match=message):
        surveyed("coco.json")


def test_pictures_in_another_folder_need_its_name(document):
    Path("set/coco.json").rename("coco.json")
    with pytest.raises(InvalidError, match=r"such as 'a\.png'; --test-pictures names"):
        surveyed("coco.json")
    assert len(surveyed("coco.json", test_pictures=Path("set")).samples) == 2


@pytest.mark.parametrize(("size", "is_upright"), [((16, 24), True), ((24, 16), False)])
def test_a_coco_files_sizes_tell_whether_its_boxes_heed_exif(size, is_upright):
    save("quarter.jpg", orientation=6)
    save("half.jpg", orientation=3)
    write_coco("coco.json", [("quarter.jpg", *size), ("half.jpg", 24, 16)], [(1, 1, [1, 1, 5, 5])], {1: "cat"})
    assert surveyed("coco.json").is_upright == is_upright
    with pytest.raises(InvalidError, match=r"'quarter\.jpg' is .*, but its labels are for"):
        surveyed("coco.json", orientation="stored" if is_upright else "upright")


def test_a_half_turn_alone_is_ambiguous():
    save("half.jpg", orientation=3)
    write_coco("coco.json", [("half.jpg", 24, 16)], [(0, 1, [1, 1, 5, 5])], {1: "cat"})
    with pytest.raises(InvalidError, match="add --orientation upright or --orientation stored"):
        surveyed("coco.json")
    assert not surveyed("coco.json", orientation="stored").is_upright
