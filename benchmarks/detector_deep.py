"""What deep detection and training cost beyond the backbone, on one thread."""

import numpy as np
from benchmarks.detector_tools import dishes, ms, table, timed

import partloop
from partloop.backbone import FeatureCache, open_backbone
from partloop.data.labels import Labels
from partloop.photos import read_photo

PHOTOS = 30


def main():
    search, test = dishes()
    cache = FeatureCache(open_backbone(threads=1))
    # Untimed, on all threads: it fills the cache.
    model = partloop.train(search)
    patches = model.patches

    times = []
    for photo in test.photos[:: len(test.photos) // PHOTOS][:PHOTOS]:
        pixels = read_photo(photo.path)
        alone, _ = timed(model.backbone.features, pixels, patches, threads=1)
        whole, _ = timed(model.detect, pixels, threads=1)
        exact, _ = timed(model.detect, pixels, exact=True, threads=1)
        times.append((alone, whole, exact))
    names = ["The backbone alone", "Default detection", "Exact detection"]
    medians = np.median(times, axis=0)
    table(
        f"{len(model.categories)} categories at {patches} patches: the median of {PHOTOS} decoded photos.",
        ["Path", "ms", "Against the backbone"],
        (
            (name, ms(seconds), f"{seconds / medians[0]:.2f}x")
            for name, seconds in zip(names, medians, strict=True)
        ),
    )

    def trainings():
        photos = list(np.random.default_rng(0).permutation(search.photos))
        shuffled, fewer = (
            Labels(search.categories, photos[:end]) for end in (None, round(len(photos) / 1.1))
        )
        for dish in model.categories:
            cold, _ = timed(partloop.Trainer(cache=cache, patches=patches, threads=1).fit, shuffled, [dish])
            trainer = partloop.Trainer(cache=cache, patches=patches, threads=1)
            warm, _ = timed(trainer.fit, shuffled, [dish], trainer.fit(fewer, [dish]).model)
            yield dish, f"{cold:.1f}", f"{cold / medians[0]:.0f}", f"{warm:.1f}", f"{warm / cold:.2f}"

    table(
        f"Training one category on {len(search.photos)} photos whose features are on disk.",
        ["Dish", "Cold, seconds", "In backbone photos", "Warm after 10% more labels", "Against cold"],
        trainings(),
    )


if __name__ == "__main__":
    main()
