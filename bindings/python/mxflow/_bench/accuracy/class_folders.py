"""A test set with a folder for each class."""

import re
from pathlib import Path

from mxflow._bench.accuracy.labelled import Category, Labelled, Sample
from mxflow._bench.accuracy.pictures import files_under, is_hidden, is_picture
from mxflow._bench.faults import some_of
from mxflow._errors import InvalidError

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def read_class_folders(root: Path) -> Labelled:
    """The classes are in the order of their names' code points, as torchvision's ImageFolder and Keras have them."""
    entries = sorted((path for path in root.iterdir() if not is_hidden(path.name)), key=lambda path: path.name)
    folders = [path for path in entries if path.is_dir()]
    strays = [path for path in entries if not path.is_dir()]
    names = {folder.name.lower() for folder in folders}
    if len(names) > 1 and names <= _SPLITS:
        raise InvalidError(
            f"{str(root)!r} holds a data set's parts, not classes; give one, such as {str(folders[-1])!r}"
        )
    categories, samples = [], []
    for index, folder in enumerate(folders):
        files = list(files_under(folder))
        own = [Sample(path, index) for path in files if is_picture(path)]
        number = int(folder.name) if re.fullmatch("[0-9]+", folder.name) else None
        categories.append(Category(folder.name, number, bool(own)))
        samples += own
        strays += [path for path in files if not is_picture(path)]
    if not samples:
        raise InvalidError(
            f"{str(root)!r} has no subfolder with pictures; a test set is a folder for each class, or a COCO file"
        )
    findings = []
    if strays:
        findings.append(f"Files that are no picture in a class's folder are skipped: {some_of(strays)}.")
    if empty := [category.name for category in categories if not category.is_used]:
        findings.append(f"Folders without a picture: {some_of(empty)}.")
    return Labelled(categories, samples, findings)
