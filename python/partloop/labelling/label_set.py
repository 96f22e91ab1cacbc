"""From merged labels to the labelled photos that are trained on or exported."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from partloop.data.boxes import Box
from partloop.data.labels import Annotation, Key, LabelledPhoto, Labels
from partloop.labelling.fusion import MergedLabels

SUSPECT = 0.1
"""A photo that is likelier than this to hold a category is not a negative, if negatives are screened."""


def label_set(
    categories: Sequence[str],
    photos: Iterable[LabelledPhoto],
    merged: MergedLabels,
    ignored: Mapping[Key, Sequence[Box]],
    *,
    assumed: Collection[Key] = (),
    screened: bool = False,
) -> Labels:
    """Those of `photos` that have a label, with it. Labels that were set aside are left out.

    categories: all of the project's, in the order of their class ids.
    ignored: regions that count neither for nor against.
    assumed: negatives that nobody confirmed. Any answer overrules them.
    screened: leave out doubtful negatives. Negatives are plentiful, and a wrong one teaches the detector to
        reject its own category.
    """
    labelled = []
    for photo in photos:
        annotations: list[Annotation] = []
        checked, by_model = {}, False
        for category in categories:
            key = photo.name, category
            if (verdict := merged.consensus.verdicts.get(key)) is None:
                if key in assumed:
                    checked[category] = 1.0
                continue
            if merged.is_set_aside(verdict) or (
                screened and not verdict.objects and verdict.presence >= SUSPECT
            ):
                continue
            weighted = merged.options.is_weighted
            annotations += [one if weighted else Annotation(category, one.box) for one in verdict.objects]
            annotations += verdict.disputed
            annotations += [Annotation(category, box, ignore=True) for box in ignored.get(key, ())]
            checked[category] = verdict.completeness
            by_model |= verdict.by_model
        if checked:
            labelled.append(replace(photo, annotations=annotations, checked=checked, model_labelled=by_model))
    return Labels(list(categories), labelled)
