"""Codes for anatomical sites.

The standard's code meanings for teeth are irregular, so teeth are a fixed table, which a test holds to the standard.
"""

from pydicom.sr.coding import Code

from opgnode_reporting.tooth import Tooth, is_tooth

PRIVATE_SCHEME = "99OPGNODE"
"""For concepts that have no standard code, or only a doubtful one."""

_TOOTH_SCT = {
    "11": "422653006", "12": "424877001", "13": "860767006", "14": "57826002", "15": "36492000",
    "16": "865995000", "17": "863902006", "18": "68085002", "21": "424399000", "22": "423185002",
    "23": "860780009", "24": "61897005", "25": "23226009", "26": "865988009", "27": "863901004",
    "28": "87704003", "31": "425106001", "32": "423331005", "33": "860782001", "34": "2400006",
    "35": "24573005", "36": "866006002", "37": "863898000", "38": "74344005", "41": "424575004",
    "42": "423937004", "43": "860785004", "44": "80140008", "45": "8873007", "46": "866005003",
    "47": "863899008", "48": "38994002", "51": "88824007", "52": "65624003", "53": "30618001",
    "54": "17505006", "55": "27855007", "61": "51678005", "62": "43622005", "63": "73937000",
    "64": "45234009", "65": "51943008", "71": "89552004", "72": "14770005", "73": "43281008",
    "74": "38896004", "75": "49330006", "81": "67834006", "82": "22445006", "83": "6062009",
    "84": "58646007", "85": "61868007",
}  # fmt: skip

LATERALITY = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}
JAW_REGION = Code("661005", "SCT", "Jaw region")
STRUCTURES = {
    "maxillary_sinus": Code("15924003", "SCT", "Maxillary sinus"),
    "mandibular_canal": Code("7854005", "SCT", "Mandibular canal"),
}
_SITES = {
    "periodontium": Code("periodontium", PRIVATE_SCHEME, "Periodontium"),
    "sinus": STRUCTURES["maxillary_sinus"],
    "tmj": Code("53620006", "SCT", "Temporomandibular joint"),
    "soft_tissue": Code("soft_tissue", PRIVATE_SCHEME, "Soft tissues"),
    "maxilla": Code("70925003", "SCT", "Maxilla"),
    "mandible": Code("91609006", "SCT", "Mandible"),
}


def site_code(location: str) -> Code:
    """Return the code of an FDI tooth number, or of a region such as `sinus_left`.

    A tooth's meaning is as short as "Tooth 36": viewers print it beside the outline, where full names overlap.
    """
    if is_tooth(location):
        return Code(_TOOTH_SCT[location], "SCT", f"Tooth {location}")
    return _SITES[location.removesuffix("_left").removesuffix("_right")]


def site_laterality(location: str) -> Code | None:
    """Return the patient's side, for a paired site whose own code does not say it."""
    return LATERALITY.get(location.rpartition("_")[2])


def site_name(location: str) -> str:
    """Return a name such as "Tooth 36 (lower left first molar)" or "Left maxillary sinus"."""
    if is_tooth(location):
        return f"Tooth {location} ({Tooth(location).name})"
    site = site_code(location).meaning
    side = site_laterality(location)
    return f"{side.meaning} {site.lower()}" if side else site
