"""Small labelled sets on disk, as COCO and YOLO."""

import json

import cv2
import numpy as np

from tests.support.images import synthetic

SIZE = 640, 320


def picture(seed):
    """The synthetic panoramic under enough mottle to be another patient's."""
    mottle = cv2.resize(np.random.default_rng(seed).normal(0, 22, (64, 128)), SIZE)
    return (synthetic(SIZE[0]) + mottle).clip(0, 255).astype(np.uint8)


def write_picture(file, pixels):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(cv2.imencode(file.suffix.lower(), pixels)[1].tobytes())
    return file


def diamond(x0, y0, x1, y1):
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    return [x, y0, x1, y, x, y1, x0, y]


def coco(folder, objects, seeds=(1, 2), outlines=True):
    """Every picture gets the same `objects`, each a class name and a box in pixels."""
    names = list(dict.fromkeys(name for name, _ in objects))
    images = [{"id": seed, "file_name": f"{seed}.png", "width": SIZE[0], "height": SIZE[1]} for seed in seeds]
    annotations = [
        {"image_id": seed, "category_id": names.index(name), "bbox": [x0, y0, x1 - x0, y1 - y0]}
        | {"segmentation": [diamond(x0, y0, x1, y1)] * outlines}
        for seed in seeds
        for name, (x0, y0, x1, y1) in objects
    ]
    for seed in seeds:
        write_picture(folder / f"{seed}.png", picture(seed))
    categories = [{"id": k, "name": name} for k, name in enumerate(names)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "_annotations.coco.json").write_text(json.dumps(content))
    return folder


def yolo(folder, objects, seeds=(1, 2)):
    names = list(dict.fromkeys(name for name, _ in objects))
    lines = [
        " ".join(map(str, [names.index(name), *np.divide([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0], SIZE * 2)]))
        for name, (x0, y0, x1, y1) in objects
    ]
    (folder / "labels" / "train").mkdir(parents=True)
    for seed in seeds:
        write_picture(folder / "images" / "train" / f"{seed}.PNG", picture(seed))
        (folder / "labels" / "train" / f"{seed}.txt").write_text("\r\n".join([*lines, "", ""]), "utf-8-sig")
    (folder / "data.yaml").write_text(f"names: [{', '.join(names)}]\n")
    return folder
