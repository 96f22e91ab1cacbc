"""What a model file says of itself, as plain data."""

from typing import Any

from partloop import _core


def summarise(core: _core.Detector, features: str) -> dict[str, Any]:
    """`Model.info`. What the file does not record is None."""
    categories = {category.name: _category(index, category) for index, category in enumerate(core.categories)}
    scored = [about["cross_validated"] for about in categories.values() if about["cross_validated"]]
    return {
        "features": features,
        "network": _network(core) if core.backbone else None,
        "rescored": core.rescored,
        "categories": categories,
        "cross_validated": _means(scored) if scored else None,
    }


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {key: sum(row[key] for row in rows) / len(rows) for key in rows[0]}


def _network(core: _core.Detector) -> dict[str, Any]:
    from partloop.backbone.catalogue import licence_of

    return {"name": core.backbone, "licence": licence_of(core.backbone_identity), "patches": core.resolutions}


def _category(class_id: int, category: _core.Category) -> dict[str, Any]:
    validation = category.validation
    return {
        "class_id": class_id,
        "threshold": category.threshold,
        "confidence": category.probability(category.threshold) if category.slope else None,
        "sizes": {
            "min_pixels": category.min_box_pixels or None,
            "max_pixels": category.max_box_pixels or None,
            "smallest_share": category.smallest or None,
        },
        "trained_on": {"photos": validation.photos, "boxes": validation.boxes} if validation.photos else None,
        "cross_validated": _scores(validation, category.threshold) if validation.curve else None,
    }


def _scores(validation: _core.Validation, threshold: float) -> dict[str, float]:
    above = [point for point in validation.curve if point[0] >= threshold]
    precision, recall = above[-1][1:3] if above else (0.0, 0.0)
    return {
        "ap": validation.ap,
        "ap50": validation.ap50,
        "ap75": validation.ap75,
        "precision": precision,
        "recall": recall,
        "f": 2 * precision * recall / (precision + recall) if recall else 0.0,
    }
