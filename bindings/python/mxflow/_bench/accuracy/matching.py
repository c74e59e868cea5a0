"""Which of a test set's categories each class of a model is. A wrong guess would only show as a poor score."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mxflow._bench.accuracy.labelled import Category
from mxflow._bench.accuracy.settings import Settings
from mxflow._bench.faults import some_of
from mxflow._errors import InvalidError

# Darknet's list of COCO's classes keeps PASCAL VOC's words.
_SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}
_PLACEHOLDERS = {"", "background", "n/a", "???", "unlabeled", "unlabelled"}


@dataclass(frozen=True)
class Classes:
    """A model's."""

    labels: Sequence[str]  # There may be none.
    count: int | None


@dataclass(frozen=True)
class Matching:
    rule: str
    category_of: dict[int, int]  # By the model's class. A category that is not among the values is not scored.
    findings: list[str]
    assumed_count: int | None  # Of the classes, if the rule holds only for that many and the model does not tell.


def match(categories: Sequence[Category], classes: Classes, settings: Settings) -> Matching:
    return _Matcher(categories, classes, settings).run()


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())
    return _SYNONYMS.get(plain, plain)


def _aliases(label: str) -> list[str]:
    """ImageNet's lists have lines such as "n01440764 tench, Tinca tinca"."""
    found = re.fullmatch(r"(n[0-9]{8})[\s,:]+(.*)", label.strip())
    identifier, words = found.groups() if found else ("", label)
    return list(filter(None, [identifier, words, *words.split(",")]))


class _Matcher:
    def __init__(self, categories: Sequence[Category], classes: Classes, settings: Settings) -> None:
        self._categories = categories
        self._labels, self._count = classes.labels, classes.count
        self._settings = settings
        self._is_folders = settings.task == "classify"
        self._noun = "folders" if self._is_folders else "categories"
        self._used = {index: each.name for index, each in enumerate(categories) if each.is_used}
        self._give_labels = f"name the model's classes with {settings.spell('labels')}"

    def run(self) -> Matching:
        rule = self._settings.match or self._rule_that_fits()
        category_of = {"name": self._by_name, "number": self._by_number, "order": self._by_order}[rule]()
        first = min((index for index in category_of if category_of[index] in self._used), default=0)
        way = "sorted order" if self._is_folders else "the order of their ids"
        findings = [
            f"The {self._noun} are matched to the model's classes by {way if rule == 'order' else rule}: "
            f"{self._categories[category_of[first]].name!r} is class {first}."
        ]
        if lacking := self._names_beyond(category_of):
            findings.append(f"The model lacks {some_of(lacking)}, so those {self._noun} are left out.")
        shared = sum(category in self._used for category in category_of.values())
        if self._count and shared < self._count:
            rest = "An answer among the others is wrong" if self._is_folders else "The others are not scored"
            findings.append(f"The test set has {shared} of the model's {self._count} classes. {rest}.")
        is_assumed = not self._count and (rule == "order" or not self._settings.match)
        return Matching(rule, category_of, findings, len(self._categories) if is_assumed else None)

    def _names_beyond(self, category_of: dict[int, int]) -> list[str]:
        matched = set(category_of.values())
        return [name for index, name in self._used.items() if index not in matched]

    def _rule_that_fits(self) -> str:
        if any(self._candidates().values()):
            return "name"
        size, spell = len(self._categories), self._settings.spell
        if [category.number for category in self._categories] == list(range(size)) and self._count in (None, size):
            return "number"  # Which is their order, too.
        if self._is_folders:
            return self._rule_for_folders()
        cause = f"no category is among the model's labels, {some_of(self._labels)}"
        raise InvalidError(
            f"{cause if self._labels else 'the model has no labels'}; {self._give_labels}, such as "
            f"{spell('labels', 'coco')}, or add {spell('match', 'order')} if class 0 is the first category, as with "
            f"COCO's 80 classes, or {spell('match', 'number')} if a class is its category's id, as with its 91"
        )

    def _rule_for_folders(self) -> str:
        size, count, spell = len(self._categories), self._count, self._settings.spell
        numbers = [category.number for category in self._categories if category.number is not None]
        is_numbered = len(numbers) == size
        numbers_fit = is_numbered and (count is None or max(numbers) < count)
        if count == size:
            if not is_numbered or numbers == sorted(numbers):
                return "order"
            late, early = next(pair for pair in itertools.pairwise(numbers) if pair[0] > pair[1])
            choice = f"add {spell('match', 'number')}" if numbers_fit else self._give_labels
            raise InvalidError(
                f"the folders are numbers, and sorting them as text puts {late} before {early}; add "
                f"{spell('match', 'order')} if the model was trained on such folders, or else {choice}"
            )
        # A model with one class too many may have the background first, as TensorFlow's for ImageNet do.
        if numbers_fit and count and (count == max(numbers) + 1 or count not in (size + 1, 1001)):
            return "number"
        sizes = f"the model has {count} classes" if count else "the model does not tell its number of classes"
        names = f", and none is among its labels, {some_of(self._labels)}" if self._labels else ""
        rule = "number" if numbers_fit else "" if count else "order"
        raise InvalidError(
            f"{sizes}, and there are {size} folders, {some_of([each.name for each in self._categories])}{names}; "
            + self._give_labels
            + (f", or add {spell('match', rule)} if their {rule} is the model's" if rule else "")
        )

    def _candidates(self) -> dict[int, list[int]]:
        """Each category's classes. A label as it is comes before one in another spelling, and that before a part."""
        tiers: list[dict[str, list[int]]] = [defaultdict(list) for _ in range(3)]
        for index, label in enumerate(self._labels):
            tiers[0][label].append(index)
            tiers[1][_plain(label)].append(index)
            for alias in set(map(_plain, _aliases(label))):
                tiers[2][alias].append(index)
        return {i: tiers[0][name] or tiers[1][_plain(name)] or tiers[2][_plain(name)] for i, name in self._used.items()}

    def _by_name(self) -> dict[int, int]:
        spell = self._settings.spell
        if not self._labels:
            raise InvalidError(f"the model has no labels to match by name; {self._give_labels}")
        category_of: dict[int, int] = {}
        for category, indices in self._candidates().items():
            name = self._categories[category].name
            if len(indices) > 1:
                raise InvalidError(
                    f"{name!r} is the label of the model's classes {indices[0]} and {indices[1]}; "
                    f"tell them apart with {spell('labels')}, or match by order or number with {spell('match')}"
                )
            if indices and (other := category_of.setdefault(indices[0], category)) != category:
                raise InvalidError(
                    f"the {self._noun} {self._categories[other].name!r} and {name!r} are both the model's class "
                    f"{indices[0]}, {self._labels[indices[0]]!r}; merge them, or rename one"
                )
        lacking = self._names_beyond(category_of)
        if not category_of:
            raise InvalidError(f"none of the {self._noun} is among the model's labels, {some_of(self._labels)}")
        unused = {_plain(category.name) for category in self._categories if not category.is_used} | _PLACEHOLDERS
        spare = [label for i, label in enumerate(self._labels) if i not in category_of and _plain(label) not in unused]
        # A detector of some of the categories is usual. With names left on both sides, two may be one class.
        if lacking and (spare or self._is_folders) and not self._settings.match:
            raise InvalidError(
                f"the model has no label for {some_of(lacking)}"
                + (f", and the test set has nothing for {some_of(spare)}" if spare else "")
                + f"; spell them alike, or add {spell('match', 'name')} to leave those {self._noun} out"
            )
        return category_of

    def _by_number(self) -> dict[int, int]:
        category_of: dict[int, int] = {}
        for index, (name, number, is_used) in enumerate(self._categories):
            if number is None or (self._count and number >= self._count):
                if is_used:
                    limit = f", which go from 0 to {self._count - 1}" if self._count else ""
                    what = repr(name) if self._is_folders else f"the id of {name!r}, {number},"
                    raise InvalidError(f"{what} is not the number of one of the model's classes{limit}")
            elif (other := category_of.setdefault(number, index)) != index:
                raise InvalidError(f"the folders {self._categories[other].name!r} and {name!r} are the same number")
        return category_of

    def _by_order(self) -> dict[int, int]:
        size = len(self._categories)
        if self._count not in (None, size):
            raise InvalidError(
                f"the model has {self._count} classes, so the order of {size} {self._noun} does not tell them; "
                + self._give_labels
            )
        return {index: index for index in range(size)}
