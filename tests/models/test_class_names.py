"""The class names of the well-known data sets."""

import pytest

from opgnode_models.detection import EXPERT_OF_LABEL
from opgnode_models.packs.class_names import known_labels

ROBOFLOW_31 = (
    "Bone Loss,Caries,Crown,Cyst,Filling,Fracture teeth,Implant,Malaligned,Mandibular Canal,Missing teeth,"
    "Periapical lesion,Permanent Teeth,Primary teeth,Retained root,Root Canal Treatment,Root Piece,Root resorption,"
    "Supra Eruption,TAD,abutment,attrition,bone defect,gingival former,impacted tooth,maxillary sinus,metal band,"
    "orthodontic brackets,permanent retainer,plating,post - core,wire"
)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("Impacted,Caries,Periapical Lesion,Deep Caries", "impacted,caries,periapical,caries"),
        ("Caries,Periapical Lesion", "caries_lesion,periapical_lesion"),
        ("shallow caries,middle caries,deep caries", "caries_lesion,caries_lesion,caries_lesion"),
        ("Cavity,Fillings,Impacted Tooth,Implant", "caries_lesion,filling,impacted,implant"),
        ("3,4,5", "pai_3_lesion,pai_4_lesion,pai_5_lesion"),
        ("PAI 3,PAI-5", "pai_3_lesion,pai_5_lesion"),
        ("11,tooth_36,Canine (13),T55,91", "11,36,13,55,"),
    ],
)
def test_a_known_sets_names_get_our_labels(names, labels):
    assert list(known_labels(names.split(","), EXPERT_OF_LABEL).values()) == labels.split(",")


def test_every_class_of_the_large_roboflow_set_is_known():
    labels = known_labels(ROBOFLOW_31.split(","), EXPERT_OF_LABEL)
    assert len(labels) == 31
    assert set(labels.values()) <= {"", *EXPERT_OF_LABEL}
    assert (labels["periapical_lesion"], labels["post_core"], labels["attrition"]) == ("periapical_lesion", "post", "")


def test_universal_numbers_are_not_taken_for_fdi_numbers_or_grades():
    assert known_labels(map(str, range(1, 33)), EXPERT_OF_LABEL) == {}
