"""A detector behind Roboflow's inference protocol, on its cloud or on a site's own server."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlencode

import cv2
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from opgnode import causes
from opgnode.config.experts import Endpoint
from opgnode.errors import ImageError, OperatorError, OpgnodeError, TransientError
from opgnode.http_client import HttpRefused, Misconfigured, WebPeer
from opgnode_dicom.errors import PeerError
from opgnode_models import ExpertName
from opgnode_models.detection import Contour
from opgnode_models.geometry.boxes import centred_box
from opgnode_models.packs.objects import Picture, Prediction

_JPEG_QUALITY = 95
_FEWEST_OUTLINE_POINTS = 3
_REFUSALS_OF_THE_IMAGE = {
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
}
"""Any other refusal is of the URL or the credentials."""


class _Point(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    x: float
    y: float


class _RoboflowPrediction(_Point):
    """In pixels of the picture that was sent. `x` and `y` are the box's centre."""

    width: float
    height: float
    confidence: float = Field(ge=0, le=1)
    class_name: str = Field(alias="class")
    points: list[_Point] = []


class _Answer(BaseModel):
    predictions: list[_RoboflowPrediction]


@dataclass(frozen=True)
class HostedPredictor:
    """Sends pictures to an endpoint. Any failure stops the reading, so no report lacks an expert unnoticed."""

    expert: ExpertName
    endpoint: Endpoint

    def __call__(self, pictures: Sequence[Picture], floor: float) -> list[list[Prediction]]:
        """Return, for each picture, the predictions with a confidence of at least `floor`.

        Raises TransientError if the server is down, is overloaded or breaks off; OperatorError for a wrong URL,
        refused credentials or invalid predictions; and ImageError if it refuses this image.
        """
        url = self._url(floor)
        # The causes are not chained, since they may hold the URL and with it the key.
        try:
            with WebPeer(self.endpoint) as peer:
                return [_predict(peer, url, picture) for picture in pictures]
        except PeerError as error:
            raise _error_class(error)(causes.ENDPOINT_FAILED(expert=self.expert, detail=str(error))) from None
        except ValidationError as error:
            if _is_cut_short(error):
                raise TransientError(causes.ENDPOINT_CUT_SHORT(expert=self.expert)) from None
            raise OperatorError(causes.ENDPOINT_INVALID(expert=self.expert)) from None

    def _url(self, floor: float) -> str:
        query = {
            "confidence": max(int(floor * 100), 1),  # in percent
            "disable_active_learning": "true",  # which would keep the radiograph in the server's data set
            "disable_model_monitoring": "true",  # which would report each prediction to Roboflow
        }
        if self.endpoint.api_key:
            query["api_key"] = self.endpoint.api_key.get_secret_value().strip()
        return f"{self.endpoint.url}?{urlencode(query)}"


def _error_class(error: PeerError) -> type[OpgnodeError]:
    if isinstance(error, HttpRefused):
        return ImageError if error.status in _REFUSALS_OF_THE_IMAGE else OperatorError
    if isinstance(error, Misconfigured):
        return OperatorError
    return TransientError


def _is_cut_short(error: ValidationError) -> bool:
    """Return whether the JSON stops early. An answer without a Content-Length shows a break in no other way."""
    first = error.errors()[0]
    return first["type"] == "json_invalid" and "EOF" in first["msg"]


def _predict(peer: WebPeer, url: str, picture: Picture) -> list[Prediction]:
    _, jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    body = base64.b64encode(jpeg.tobytes())
    response = peer.request("POST", url, {"Content-Type": "application/x-www-form-urlencoded"}, body)
    answer = _Answer.model_validate_json(response.content)
    rows, columns = picture.shape
    return [_in_fractions(prediction, columns, rows) for prediction in answer.predictions]


def _in_fractions(prediction: _RoboflowPrediction, columns: int, rows: int) -> Prediction:
    box = centred_box(prediction.x / columns, prediction.y / rows, prediction.width / columns, prediction.height / rows)
    outline: Contour = ()
    if len(prediction.points) >= _FEWEST_OUTLINE_POINTS:
        outline = tuple((point.x / columns, point.y / rows) for point in prediction.points)
    return Prediction(prediction.class_name, prediction.confidence, box, outline)
