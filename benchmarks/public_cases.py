"""Make the 81 test cases of docs/accuracy.md from the public downloads.

    python -m benchmarks.public_cases DOWNLOADS OUT

Without arguments, it lists the files that it needs. It downloads nothing: each set has terms of its own.
"""

import hashlib
import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

from opgnode.tools.evaluation.truth import read_truth
from opgnode_models.datasets.samples import Annotation
from opgnode_models.datasets.teeth import index_of_tooth

ABDI = Path("Automated-dental-X-ray-analysis/data/full_teeth")
AKUDENTAL = Path("AKUDENTAL/AKUDENTAL")
DENTEX = Path("DENTEX/training_data/quadrant-enumeration-disease")
AKUDENTAL_LABELS = AKUDENTAL / "akudental_instances.json"
DENTEX_LABELS = DENTEX / "train_quadrant_enumeration_disease.json"

# fmt: off
NUMBERS = {
    "abdi": (1, 3, 4, 6, 8, 11, 13, 15, 17, 19, 20, 22, 24, 26, 28, 31, 34, 36, 38, 41, 43, 45, 47, 49, 50, 52, 54,
             56, 58, 61, 63, 65, 67, 69, 70, 72, 74, 76, 78, 81, 83, 85, 87, 89, 90, 92, 94, 96, 98, 100, 102, 104,
             106, 108, 111, 114, 116),
    "akudental": (1, 6, 25, 35, 77, 105, 121, 164),
    "dentex": (513, 541, 552, 555, 556, 560, 561, 562, 567, 568, 570, 574, 575, 578, 586, 591),
}
# fmt: on
IMAGES = {
    "abdi": ABDI / "images/{}.jpg",
    "akudental": AKUDENTAL / "images/{}.jpg",
    "dentex": DENTEX / "xrays/train_{}.png",
}
DIGESTS = {"abdi": "5358faa6cad3", "akudental": "b61491bd4fcc", "dentex": "55dd6bac6e91"}
"""Of the tooth numbers and findings that the published figures were measured against."""

ABDI_WIDTH_PX = 1600
FDI_QUADRANT_OF_AKUDENTAL = {"1": "1", "2": "2", "3": "4", "4": "3"}
FILLING = ["restoration", "filling"]


def image_file(source, number):
    return Path(str(IMAGES[source]).format(number))


def needed_files():
    images = [image_file(source, number) for source, numbers in NUMBERS.items() for number in numbers]
    boxes = [ABDI / f"xmls/{number}.xml" for number in NUMBERS["abdi"]]
    return [*images, *boxes, AKUDENTAL_LABELS, DENTEX_LABELS]


def abdi_labels(downloads, number):
    """Pascal VOC boxes, which are scaled with their image."""
    root = ElementTree.parse(downloads / ABDI / f"xmls/{number}.xml")
    scale = ABDI_WIDTH_PX / float(root.findtext("size/width"))
    teeth = []
    for item in root.iter("object"):
        box = [round(float(item.findtext(f"bndbox/{edge}")) * scale) for edge in ("xmin", "ymin", "xmax", "ymax")]
        teeth.append({"fdi": item.findtext("name").strip(), "box": box})
    return {"teeth": teeth, "assessed": [], "findings": []}


def akudental_labels(downloads, number):
    """COCO outlines of teeth and of fillings. A filling goes to the tooth that holds it."""
    content = json.loads((downloads / AKUDENTAL_LABELS).read_bytes())
    names = {category["id"]: category["name"].lower() for category in content["categories"]}
    (image,) = (image for image in content["images"] if Path(image["file_name"]).stem == str(number))
    teeth = []
    fillings = []
    for record in (record for record in content["annotations"] if record["image_id"] == image["id"]):
        name = names[record["category_id"]]
        x, y, width, height = record["bbox"]
        box = (x, y, x + width, y + height)
        if "filling" in name:
            fillings.append(Annotation(label="filling", box=box))
        elif digits := re.search("([1-4])([1-8])", name):
            teeth.append(Annotation(label=FDI_QUADRANT_OF_AKUDENTAL[digits[1]] + digits[2], box=box))
    owners = {index_of_tooth(filling, teeth) for filling in fillings} - {None}
    return {
        "teeth": [{"fdi": tooth.label, "box": tooth.box} for tooth in teeth],
        "assessed": [FILLING],
        "findings": [[teeth[index].label, *FILLING] for index in sorted(owners)],
    }


def dentex_labels(downloads, number):
    (case,) = (case for case in read_truth(downloads / DENTEX_LABELS) if case.file == f"train_{number}.png")
    return {"teeth": None, "assessed": sorted(case.assessed), "findings": sorted(case.findings)}


def digest(rows):
    """Boxes are left out, as they may be rounded otherwise."""
    facts = [
        (row["file"], sorted(tooth["fdi"] for tooth in row["teeth"] or ()), sorted(set(map(tuple, row["findings"]))))
        for row in rows
    ]
    return hashlib.sha256(json.dumps(sorted(facts)).encode()).hexdigest()[:12]


def make_cases(downloads, out):
    """Write the images and labels.jsonl, and return the sets whose labels are not those of the published figures."""
    out.mkdir(parents=True, exist_ok=True)
    all_rows = []
    differing = []
    for source, labels_of in {"abdi": abdi_labels, "akudental": akudental_labels, "dentex": dentex_labels}.items():
        rows = []
        for number in NUMBERS[source]:
            name = f"{source}_{number}.jpg"
            picture = Image.open(downloads / image_file(source, number)).convert("L")
            if source == "abdi":
                picture = picture.resize((ABDI_WIDTH_PX, round(picture.height * ABDI_WIDTH_PX / picture.width)))
            picture.save(out / name, quality=95)
            rows.append({"file": name, **labels_of(downloads, number)})
        all_rows += rows
        if digest(rows) != DIGESTS[source]:
            differing.append(source)
    (out / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in all_rows))
    return differing


if __name__ == "__main__":
    if len(sys.argv) != 3:
        print(*needed_files(), sep="\n")
        sys.exit()
    downloads, out = map(Path, sys.argv[1:])
    if missing := [file for file in needed_files() if not (downloads / file).exists()]:
        sys.exit(f"{downloads} lacks {len(missing)} files, such as {missing[0]}")
    if differing := make_cases(downloads, out):
        sys.exit(f"The labels of {', '.join(differing)} are not those of the published figures. Expect other figures.")
    print(f"The labels are those of the published figures. Now run: opgnode eval findings {out / 'labels.jsonl'}")
