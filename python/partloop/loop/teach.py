"""A deep model labels what nobody was asked, for a fast one to learn from. Its boxes are never stored."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from partloop.backbone import DEFAULT_PATCHES
from partloop.data.labels import Key, LabelledPhoto, Labels
from partloop.detector import TooFewBoxes, Trainer
from partloop.detector.resolution import RESOLUTIONS, choose_patches
from partloop.training.teaching import teach


def teach_unlabelled(
    teacher: Trainer, labels: Labels, photos: Iterable[LabelledPhoto], answered: Collection[Key]
) -> Sequence[LabelledPhoto]:
    """Each of `photos`, model-labelled for the categories that neither `labels` nor anyone's answer covers.

    The teacher never starts from an earlier model, so that a resumed run gets the same boxes.
    """
    told = {(photo.name, category) for photo in labels.photos for category in photo.checked or ()}
    told.update(answered)
    boxed = {one.category for photo in labels.photos for one in photo.annotations if not one.ignore}
    gaps = {
        photo.path: (photo, untold)
        for photo in photos
        if photo.path
        if (untold := {one for one in boxed if (photo.name, one) not in told})
    }
    if not gaps:
        return []
    # The priors have cached every photo at the lowest resolution, which serves unless the boxes are small.
    needed = choose_patches(labels.photos, labels.categories)
    teacher.patches = DEFAULT_PATCHES if needed <= RESOLUTIONS["deep"][1] else needed
    try:
        model = teacher.fit(labels).model
    except TooFewBoxes:
        return []
    taught = []
    for found in teach(model, list(gaps), teacher.cache, teacher.seed, teacher.threads):
        assert found.path and found.checked is not None
        photo, untold = gaps[found.path]
        annotations = [one for one in found.annotations if one.category in untold]
        checked = {category: weight for category, weight in found.checked.items() if category in untold}
        taught.append(replace(found, annotations=annotations, checked=checked, group=photo.group))
    return taught
