"""Writing CVAT for images 1.1."""

import json
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partloop.data.labels import Labels
from partloop.formats import extras
from partloop.formats.voc import xml_text


def document(labels: Labels, names: Sequence[str], paths: Sequence[str]) -> bytes:
    """`names` holds each photo's name in the file, and `paths` its path if the name does not lead to it."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    declared = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for category in labels.categories:
        label = SubElement(declared, "label")
        SubElement(label, "name").text = xml_text(category)
        attributes = SubElement(label, "attributes")
        for spec in (("probability", "text", "1", "1"), ("ignore", "checkbox", "false", "false")):
            attribute = SubElement(attributes, "attribute")
            SubElement(attribute, "mutable").text = "False"
            for tag, text in zip(("name", "input_type", "default_value", "values"), spec, strict=True):
                SubElement(attribute, tag).text = text
    for index, (photo, name, path) in enumerate(zip(labels.photos, names, paths, strict=True)):
        size = {"width": str(photo.width), "height": str(photo.height)}
        image = SubElement(root, "image", {"id": str(index), "name": xml_text(name), **size})
        if photo.split:
            image.set("subset", photo.split)
        # CVAT drops this attribute, so what people have reviewed there no longer counts as model-labelled.
        if facts := extras.describe(photo, path):
            image.set("partloop", json.dumps(facts))
        source = "auto" if photo.model_labelled else "manual"
        for item in photo.annotations:
            corners = {
                key: f"{edge:.4f}" for key, edge in zip(("xtl", "ytl", "xbr", "ybr"), item.box, strict=True)
            }
            box = SubElement(
                image, "box", {"label": xml_text(item.category), "source": source, "occluded": "0", **corners}
            )
            if item.probability != 1:
                SubElement(box, "attribute", name="probability").text = f"{item.probability:.4f}"
            if item.ignore:
                SubElement(box, "attribute", name="ignore").text = "true"
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'.encode()
