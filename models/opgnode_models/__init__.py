"""Pixels in, detections out. Importing this package does not import torch."""

from opgnode_models.detection import Detection, ExpertName, Grey
from opgnode_models.errors import WeightsError
from opgnode_models.weights import Weights, open_weights

__all__ = ["Detection", "ExpertName", "Grey", "Weights", "WeightsError", "open_weights"]
