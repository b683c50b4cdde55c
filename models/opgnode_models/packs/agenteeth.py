"""AgenTeeth's seven detectors: their preprocessing (its supplement, D.2) and their class names (C.3)."""

from opgnode_models.detection import PERMANENT, ExpertName
from opgnode_models.weights import DetectorInput

INPUTS = {
    ExpertName.NUMBERING: DetectorInput(size_px=(768, 512)),
    ExpertName.HISTORY: DetectorInput(size_px=(768, 448), stretch=True),
    ExpertName.IMPACTION: DetectorInput(size_px=(1024, 1024)),
    ExpertName.CARIES: DetectorInput(size_px=(768, 768), tiled=True),
    ExpertName.PERIAPICAL: DetectorInput(size_px=(672, 672), equalise=True, tiled=True),
    ExpertName.BONE_LOSS: DetectorInput(size_px=(768, 768), equalise=True),
    ExpertName.JAW: DetectorInput(size_px=(576, 576)),
}

CLASSES = {
    ExpertName.NUMBERING: {number: number for number in PERMANENT} | {"91": ""},
    ExpertName.HISTORY: {
        "dental_fillings": "filling",
        "crown": "crown",
        "root_canal_treated_tooth": "root_canal_filling",
        "implant": "implant",
        "endodontic_post": "post",
        "bridge": "bridge",
    },
    ExpertName.IMPACTION: {"impacted_tooth": "impacted", "caries": ""},
    ExpertName.CARIES: {"caries": "caries_lesion"},
    ExpertName.PERIAPICAL: {"3": "pai_3_lesion", "4": "pai_4_lesion", "5": "pai_5_lesion"},
    ExpertName.BONE_LOSS: {
        "healthy": "",
        "mild": "bone_loss_mild",
        "medium": "bone_loss",
        "severe": "bone_loss_severe",
    },
    ExpertName.JAW: {"mandibular_canal": "mandibular_canal", "maxillary_sinus": "maxillary_sinus"},
}
"""Our label for each of the paper's classes. An empty one is left out."""
