"""Small labelled sets on disk, as COCO and YOLO."""

import json

import cv2
import numpy as np

from tests.support.images import synthetic

WIDTH_PX = 640
HEIGHT_PX = 320
SIZE = (WIDTH_PX, HEIGHT_PX)


def picture(seed):
    """The synthetic panoramic under enough mottle to be another patient's."""
    mottle = cv2.resize(np.random.default_rng(seed).normal(0, 22, (64, 128)), SIZE)
    return (synthetic(WIDTH_PX) + mottle).clip(0, 255).astype(np.uint8)


def write_picture(file, pixels):
    """Save in the format that the suffix names, and return the file."""
    file.parent.mkdir(parents=True, exist_ok=True)
    _, encoded = cv2.imencode(file.suffix.lower(), pixels)
    file.write_bytes(encoded.tobytes())
    return file


def diamond(left, top, right, bottom):
    """The polygon that joins the middles of a box's sides."""
    x = (left + right) / 2
    y = (top + bottom) / 2
    return [x, top, right, y, x, bottom, left, y]


def coco(folder, objects, seeds=(1, 2), outlines=True):
    """Write a picture for each seed. Every one gets the same `objects`, each a class name and a box in pixels."""
    names = _class_names(objects)
    images = []
    annotations = []
    for seed in seeds:
        write_picture(folder / f"{seed}.png", picture(seed))
        images.append({"id": seed, "file_name": f"{seed}.png", "width": WIDTH_PX, "height": HEIGHT_PX})
        annotations += [_coco_annotation(seed, names.index(name), box, outlines) for name, box in objects]
    categories = [{"id": class_id, "name": name} for class_id, name in enumerate(names)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "_annotations.coco.json").write_text(json.dumps(content))
    return folder


def yolo(folder, objects, seeds=(1, 2)):
    """As `coco`, with boxes only, and with the line ends and suffixes of Windows."""
    names = _class_names(objects)
    lines = [_yolo_line(names.index(name), box) for name, box in objects]
    (folder / "labels" / "train").mkdir(parents=True)
    for seed in seeds:
        write_picture(folder / "images" / "train" / f"{seed}.PNG", picture(seed))
        (folder / "labels" / "train" / f"{seed}.txt").write_text("\r\n".join([*lines, "", ""]), "utf-8-sig")
    (folder / "data.yaml").write_text(f"names: [{', '.join(names)}]\n")
    return folder


def voc(folder, objects, seeds=(1, 2)):
    """As `coco`, with boxes only. The files were renamed after labelling, and labelImg has left its list of classes."""
    shapes = ""
    for name, box in objects:
        edges = "".join(f"<{key}>{px}</{key}>" for key, px in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
        shapes += f"<object><name>{name}</name><bndbox>{edges}</bndbox></object>"
    size = f"<size><width>{WIDTH_PX}</width><height>{HEIGHT_PX}</height></size>"
    (folder / "Annotations").mkdir(parents=True)
    for seed in seeds:
        write_picture(folder / "JPEGImages" / f"{seed}.jpg", picture(seed))
        content = f"<annotation><filename>old.jpg</filename>{size}{shapes}</annotation>"
        (folder / "Annotations" / f"{seed}.xml").write_text(content)
    (folder / "classes.txt").write_text("\n".join(_class_names(objects)))
    return folder


def labelme(folder, objects, seeds=(1, 2)):
    """As `coco`. The first object is a rectangle that was dragged from its last corner."""
    (name, (left, top, right, bottom)), *others = objects
    shapes = [{"label": name, "shape_type": "rectangle", "points": [[right, bottom], [left, top]]}]
    shapes += [{"label": name, "points": np.reshape(diamond(*box), (-1, 2)).tolist()} for name, box in others]
    (folder / "labels").mkdir(parents=True)
    for seed in seeds:
        write_picture(folder / "images" / f"{seed}.png", picture(seed))
        image = {"imagePath": f"..\\images\\{seed}.png", "imageWidth": WIDTH_PX, "imageHeight": HEIGHT_PX}
        (folder / "labels" / f"{seed}.json").write_text(json.dumps({"shapes": shapes, **image}))
    return folder


def dentex(folder):
    """One picture in each part of DENTEX's layout, with deep caries on 26 and an impacted 38."""

    def categories(*names):
        return [{"id": number, "name": name} for number, name in enumerate(names)]

    def write(labels, picture_file, seed, content):
        write_picture(folder / picture_file, picture(seed))
        image = {"id": 1, "file_name": picture_file.rpartition("/")[2], "width": WIDTH_PX, "height": HEIGHT_PX}
        (folder / labels).write_text(json.dumps({"images": [image], **content}))

    records = [
        {"image_id": 1, "category_id_1": 0, "category_id_2": 5, "category_id_3": 3, "bbox": [400, 90, 30, 70]},
        {"image_id": 1, "category_id_1": 2, "category_id_2": 7, "category_id_3": 0, "bbox": [470, 170, 30, 50]},
    ]
    quadrants = {"annotations": [], "categories": categories("2", "1", "3", "4")}
    teeth = {"annotations": records, "categories_1": categories(2, 1, 3, 4), "categories_2": categories(*"12345678")}
    diseases = teeth | {"categories_3": categories("Impacted", "Caries", "Periapical Lesion", "Deep Caries")}
    parts = {"quadrant": quadrants, "quadrant_enumeration": teeth, "quadrant-enumeration-disease": diseases}
    for seed, (part, content) in enumerate(parts.items()):
        labels = f"training_data/{part}/train_{part.replace('-', '_')}.json"
        write(labels, f"training_data/{part}/xrays/train_0.png", seed, content)
    write("validation_triple.json", "validation_data/quadrant_enumeration_disease/xrays/val_0.png", 9, diseases)
    return folder


def _class_names(objects):
    return list(dict.fromkeys(name for name, _ in objects))


def _coco_annotation(image_id, class_id, box_px, outlined):
    left, top, right, bottom = box_px
    return {
        "image_id": image_id,
        "category_id": class_id,
        "bbox": [left, top, right - left, bottom - top],
        "segmentation": [diamond(*box_px)] if outlined else [],
    }


def _yolo_line(class_id, box_px):
    left, top, right, bottom = box_px
    centre = np.divide([(left + right) / 2, (top + bottom) / 2], SIZE)
    size = np.divide([right - left, bottom - top], SIZE)
    return " ".join(map(str, [class_id, *centre, *size]))


def small_backbone(folder):
    """The name of a tiny, untrained backbone in a folder, as timm saves one."""
    import timm
    import torch
    from timm.models._hub import save_for_hf

    torch.manual_seed(0)
    save_for_hf(timm.create_model("test_convnext"), folder / "backbone", safe_serialization=True)
    return f"local-dir:{folder / 'backbone'}"
