"""Our labels for the class names of the well-known dental data sets."""

import re
from collections.abc import Collection, Iterable

from opgnode_models.detection import is_number, plain_name

LEFT_OUT = ""
"""The label of a class that is not reported."""

_NAMES_OF_LABEL = {
    "caries_lesion": (
        *("caries", "cavity", "cavities", "decay", "dental_caries", "tooth_decay"),
        *("shallow_caries", "middle_caries", "deep_caries"),
    ),
    "periapical_lesion": ("apical_lesion", "apical_periodontitis", "periapical_radiolucency"),
    "impacted": ("impacted_tooth", "impacted_teeth", "impaction"),
    "filling": ("fillings", "dental_filling", "dental_fillings"),
    "restoration_outline": ("restoration",),
    "crown": ("crowns",),
    "implant": ("implants",),
    "root_canal_filling": ("root_canal", "root_canal_treatment", "root_canal_treated_tooth", "rct"),
    "post": ("post_core", "endodontic_post"),
    "root_remnant": ("retained_root", "root_piece", "residual_root"),
    "jaw_lucency": ("cyst",),
    "appliance": ("orthodontic_brackets", "metal_band", "permanent_retainer", "wire", "tad"),
    "hardware": ("plating",),
}
_NOT_REPORTED = (
    *("abutment", "attrition", "bone_defect", "fracture_teeth", "gingival_former", "malaligned", "missing_teeth"),
    *("permanent_teeth", "primary_teeth", "root_resorption", "supra_eruption", "healthy", "tooth", "teeth"),
)
"""No kind that ships stands for these."""
_LABEL_OF_NAME = {name: label for label, names in _NAMES_OF_LABEL.items() for name in names}

_DENTEX = {"caries": "caries", "deep_caries": "caries", "periapical_lesion": "periapical", "impacted": "impacted"}
"""DENTEX draws the whole diseased tooth, where the other sets draw the lesion under the same name."""
_ONLY_IN_DENTEX = {"deep_caries", "impacted"}
_PAI_GRADES = {"3", "4", "5"}
_SUPERNUMERARY = "91"
_NUMBERED_NAME = re.compile(r"(?:t|tooth_?|fdi_?|[a-z_]*(?:incisor|canine|molar)_?\(?)?(\d+)\)?")
"""Such as `36`, `tooth_36` and `first_molar_(36)`."""
_PAI_NAME = re.compile(r"pai_?([345])")


def known_labels(class_names: Iterable[str], reportable: Collection[str]) -> dict[str, str]:
    """Return our label for each class that is known, by its plain name. A class may have a `reportable` label's name.

    A model's names are judged together, since the sets use some of the same names for different things.
    """
    names = [plain_name(name) for name in class_names]
    numbers = {name: match[1] for name in names if (match := _NUMBERED_NAME.fullmatch(name))}
    words = set(names) - numbers.keys()
    is_dentex = words <= _DENTEX.keys() and not words.isdisjoint(_ONLY_IN_DENTEX)

    labels = dict.fromkeys(_NOT_REPORTED, LEFT_OUT)
    labels |= {name: name for name in words if name in reportable}
    labels |= {name: f"pai_{match[1]}_lesion" for name in words if (match := _PAI_NAME.fullmatch(name))}
    labels |= _DENTEX if is_dentex else _LABEL_OF_NAME
    labels |= _labels_of_numbers(numbers)
    return {name: labels[name] for name in names if name in labels}


def _labels_of_numbers(numbers: dict[str, str]) -> dict[str, str]:
    """Read all of a model's numbers as PAI grades, or all as FDI numbers, or else none.

    The Universal system and a plain count also have an 11, which is another tooth.
    """
    if numbers.keys() == _PAI_GRADES:
        return {grade: f"pai_{grade}_lesion" for grade in numbers}
    if all(is_number(number) or number == _SUPERNUMERARY for number in numbers.values()):
        return {name: number if is_number(number) else LEFT_OUT for name, number in numbers.items()}
    return {}
