"""A test set whose boxes are in a file of COCO's format."""

import json
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from mxflow._bench.accuracy.labelled import Box, Category, Labelled, Sample
from mxflow._bench.accuracy.pictures import files_under, is_picture
from mxflow._bench.accuracy.settings import Settings
from mxflow._bench.faults import FaultsError, listed, some_of
from mxflow._errors import InvalidError

T = TypeVar("T")
Id: TypeAlias = int | str
Record: TypeAlias = dict[str, Any]

_LISTS = ("images", "categories", "annotations")
_BULK = ("segmentation", "keypoints")


def read_coco(settings: Settings) -> Labelled:
    """Pictures and categories are in the order of their ids, as pycocotools and training have them."""
    file, folder = settings.test_set, settings.test_pictures or settings.test_set.parent
    document = _load(file)
    images = _by_id(file, document, "images", lambda record: _image(record, folder))
    names = _by_id(file, document, "categories", lambda record: _text(record, "name").strip())
    indices = {key: index for index, key in enumerate(names)}
    boxes: dict[Id, list[Box]] = {key: [] for key in images}
    for key, box in _each(file, document, "annotations", lambda record: _annotation(record, images, indices)):
        boxes[key].append(box)
    samples = [sample._replace(boxes=tuple(boxes[key])) for key, sample in images.items()]
    used = {box.category for sample in samples for box in sample.boxes}
    if not used:
        raise InvalidError(f"{file}: there are no annotations, so nothing can be scored")
    _require_pixels_and_sizes(file, samples)
    if twice := [path for path, count in Counter(sample.path for sample in samples).items() if count > 1]:
        raise InvalidError(f"{file}: 'images' has {some_of(twice)} more than once")
    if not any(sample.path.is_file() for sample in samples):
        raise InvalidError(
            f"none of the pictures of {str(file)!r} is there, such as {str(samples[0].path)!r}; "
            f"{settings.spell('test_pictures')} names the folder that their 'file_name' starts from"
        )
    categories = [
        Category(name, key if isinstance(key, int) else None, indices[key] in used) for key, name in names.items()
    ]
    return Labelled(categories, samples, _tell_unlisted(samples))


def _load(file: Path) -> Record:
    try:
        document = json.loads(file.read_bytes(), object_pairs_hook=_record)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise InvalidError(f"{file}: the file is empty") from None
        raise InvalidError(f"{file}:{error.lineno}:{error.colno}: not JSON, as a COCO file is: {error.msg}") from None
    except (UnicodeDecodeError, RecursionError):
        raise InvalidError(f"{file}: not JSON in UTF-8 or UTF-16, as a COCO file is") from None
    except ValueError as error:
        raise InvalidError(f"{file}: {error}") from None
    if not isinstance(document, dict):
        raise InvalidError(f"{file}: a COCO file of labels is an object with {some_of(_LISTS)}; a list holds results")
    if missing := [name for name in _LISTS if not isinstance(document.get(name), list)]:
        raise InvalidError(f"{file}: a COCO file has the lists {some_of(_LISTS)}, and this lacks {some_of(missing)}")
    return document


def _record(pairs: list[tuple[str, Any]]) -> Record:
    """Outlines are most of a file, and go as soon as they are read."""
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    for key in _BULK:
        record.pop(key, None)
    return record


def _each(file: Path, document: Record, name: str, read: Callable[[Record], T]) -> list[T]:
    values, faults = [], []
    for index, record in enumerate(document[name]):
        try:
            if not isinstance(record, dict):
                raise ValueError("it is not an object")
            values.append(read(record))
        except ValueError as error:
            faults.append(f"{file}: {name}[{index}]: {error}")
    if faults:
        raise FaultsError(listed(faults))
    return values


def _by_id(file: Path, document: Record, name: str, read: Callable[[Record], T]) -> dict[Id, T]:
    pairs = _each(file, document, name, lambda record: (_id(record, "id"), read(record)))
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InvalidError(f"{file}: several of the {name!r} have the id {some_of(twice)}")
    return dict(sorted(pairs, key=lambda pair: (isinstance(pair[0], str), pair[0])))


def _field(record: Record, key: str) -> Any:
    if record.get(key) in (None, ""):
        raise ValueError(f"{key!r} is missing")
    return record[key]


def _text(record: Record, key: str) -> str:
    if isinstance(value := _field(record, key), list | dict):
        raise ValueError(f"{key!r} is not a text")
    return str(value)


def _id(record: Record, key: str) -> Id:
    """Exporters write 7, 7.0 and "7", and some write names."""
    text = _text(record, key).strip()
    whole = text.removesuffix(".0")
    return int(whole) if whole.isascii() and whole.isdigit() else text


def _number(value: Any, key: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{key!r} has {value!r}, which is not a number")
    return number


def _image(record: Record, folder: Path) -> Sample:
    width, height = (round(_number(record.get(key) or 0, key)) for key in ("width", "height"))
    path = folder / _text(record, "file_name").replace("\\", "/")
    return Sample(path, size=(width, height) if width and height else None)


def _annotation(record: Record, images: dict[Id, Sample], indices: dict[Id, int]) -> tuple[Id, Box]:
    image, category, place = _id(record, "image_id"), _id(record, "category_id"), _field(record, "bbox")
    if image not in images:
        raise ValueError(f"none of the 'images' has the id {image!r}")
    if category not in indices:
        raise ValueError(f"none of the 'categories' has the id {category!r}")
    if not isinstance(place, list) or len(place) != 4:
        raise ValueError("'bbox' is not [left, top, width, height]")
    left, top, width, height = (_number(value, "bbox") for value in place)
    if min(width, height) < 0:
        raise ValueError(f"'bbox' is {place}, with a negative width or height")
    area = _number(record.get("area") or 0, "area")
    crowd = str(record.get("iscrowd") or 0).lower()
    if crowd not in ("0", "1", "0.0", "1.0", "false", "true"):
        raise ValueError(f"'iscrowd' is {record['iscrowd']!r}, not 0 or 1")
    is_crowd = crowd in ("1", "1.0", "true")
    return image, Box(indices[category], (left, top, width, height), area if area > 0 else width * height, is_crowd)


def _require_pixels_and_sizes(file: Path, samples: list[Sample]) -> None:
    """Converters leave boxes as YOLO's shares or as VOC's corners, which would only show as a poor score."""
    expected = "COCO's 'bbox' is [left, top, width, height] in pixels"
    if all(max(box.place) <= 1 for sample in samples for box in sample.boxes):
        raise InvalidError(f"{file}: the boxes are shares of their pictures, but {expected}")
    spans = [  # The start, the extent and the picture's, along each axis.
        (box.place[axis], box.place[axis + 2], sample.size[axis])
        for sample in samples
        for box in sample.boxes
        for axis in (0, 1)
        if sample.size
    ]
    fit_as_corners = all(start <= extent <= whole + 1 for start, extent, whole in spans)
    if fit_as_corners and 10 * sum(start + extent > 1.1 * whole for start, extent, whole in spans) > len(spans):
        raise InvalidError(f"{file}: the boxes fit their pictures only as two corners, but {expected}")


def _tell_unlisted(samples: list[Sample]) -> list[str]:
    known = {sample.path for sample in samples}
    folders = sorted(filter(Path.is_dir, {path.parent for path in known}))
    beside = (path for folder in folders for path in files_under(folder, deep=False))
    unlisted = [path for path in beside if is_picture(path) and path not in known]
    return [f"Pictures that the COCO file does not list are skipped: {some_of(unlisted)}."] if unlisted else []
