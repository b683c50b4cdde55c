"""The two networks behind all seven bundled experts. Importing this module imports torch and MONAI.

Attribute names are the keys of the weights file, so they cannot change. After any other change here, regenerate the
graphs as `export.py` describes.
"""

import math
from collections.abc import Sequence

import torch
from monai.networks.nets.resnet import ResNet
from torch import Tensor, nn
from torch.nn import functional

from opgnode_models.weights import BOX_CHANNELS, CLOSE_UP_STRIDE, Classes, NetworkName

_TOKEN_CHANNELS = 192
_POSITION_FREQUENCIES = 8
# Findings are rare, so a new close-up network starts out doubting them.
_FIRST_STATE_LOGIT = -2
_FIRST_LESION_LOGIT = -4


class Encoder(ResNet):
    """MONAI's ResNet-18 for grey images, laid out like torchvision's, which gives the features of every stage."""

    def __init__(self, *, last_stage: bool = True) -> None:
        super().__init__(
            block="basic",
            layers=[2, 2, 2, 2],
            block_inplanes=[64, 128, 256, 512],
            spatial_dims=2,
            n_input_channels=1,
            conv1_t_stride=2,
            feed_forward=False,
            bias_downsample=False,
        )
        if not last_stage:
            self.layer4 = nn.Sequential()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # type: ignore[override]
        """Return features at strides 4, 8, 16 and 32. Without the last stage, the fourth repeats the third."""
        stem = self.maxpool(self.act(self.bn1(self.conv1(pixels))))
        stride4 = self.layer1(stem)
        stride8 = self.layer2(stride4)
        stride16 = self.layer3(stride8)
        return stride4, stride8, stride16, self.layer4(stride16)


class WholeImageNetwork(nn.Module):
    """A ResNet-18, two attention layers and a small decoder.

    Every pixel of a tooth predicts that tooth's box, number and states. `classes` counts the numbers and the states.
    """

    def __init__(self, *, classes: int, maps: int) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.tokens = _convolution_block(512, _TOKEN_CHANNELS, kernel=1)
        self.place = nn.Linear(4 * _POSITION_FREQUENCIES, _TOKEN_CHANNELS)  # a sine and a cosine of y and of x
        self.context = nn.Sequential(_attention_layer(), _attention_layer())
        self.up16 = _decoder_stage(_TOKEN_CHANNELS + 256, 160)
        self.up8 = _decoder_stage(160 + 128, 112)
        self.thin = _convolution_block(112, 32, kernel=1)
        self.up4 = _convolution_block(32 + 64, 48)
        self.classes = nn.Conv2d(112, classes, 1)
        self.maps = nn.Conv2d(48, maps + BOX_CHANNELS, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Map standardised pixels to number and state logits at stride 8, and map logits and boxes at stride 4."""
        stride4, stride8, stride16, stride32 = self.encoder(pixels)
        attended = self._attend(self.tokens(stride32))
        decoded16 = self.up16(_upsample_and_join(attended, stride16))
        decoded8 = self.up8(_upsample_and_join(decoded16, stride8))
        decoded4 = self.up4(_upsample_and_join(self.thin(decoded8), stride4))
        return self.classes(decoded8).float(), self.maps(decoded4).float()

    def _attend(self, features: Tensor) -> Tensor:
        """Let every cell see the whole arch, which is what tells one molar from the next."""
        batch, channels, rows, columns = features.shape
        tokens = features.flatten(2).transpose(1, 2)
        positions = self.place(_position_encoding(rows, columns, features.device))
        attended: Tensor = self.context(tokens + positions)
        return attended.view(batch, rows, columns, channels).permute(0, 3, 1, 2)


class CloseUpNetwork(nn.Module):
    """Judges a tooth's states again from its close-up: a shortened ResNet-18, and attention pooling for each state."""

    def __init__(self, *, states: int, maps: int = 2, size_px: Sequence[int] = (96, 192)) -> None:
        super().__init__()
        self.encoder = Encoder(last_stage=False)
        self.up8 = _decoder_stage(256 + 128, 96).append(nn.Dropout2d(0.1))
        self.verdicts = nn.Conv2d(96, states, 1)
        self.attention = nn.Conv2d(96, states, 1)
        self.lesions = nn.Conv2d(96, maps, 1)
        self.place = nn.Parameter(_central_attention(states, size_px))
        nn.init.constant_(self.verdicts.get_parameter("bias"), _FIRST_STATE_LOGIT)
        nn.init.constant_(self.lesions.get_parameter("bias"), _FIRST_LESION_LOGIT)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Map standardised crops to state logits, and to the logits of lesions and restorations at stride 8."""
        _, stride8, stride16, _ = self.encoder(pixels)
        features = self.up8(_upsample_and_join(stride16, stride8))
        attention_logits = self.attention(features).float() + self.place
        attention = attention_logits.flatten(2).softmax(2)
        cell_logits = self.verdicts(features).float().flatten(2)
        return (cell_logits * attention).sum(2), self.lesions(features).float()


def new_network(name: NetworkName, classes: Classes) -> nn.Module:
    """Return an untrained network with an output for each of the classes."""
    if name == "close_up":
        return CloseUpNetwork(
            states=len(classes.states), maps=len(classes.close_up_maps), size_px=classes.input.close_up_px
        )
    return WholeImageNetwork(classes=len(classes.teeth) + len(classes.states), maps=len(classes.maps))


def _convolution_block(inputs: int, outputs: int, *, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _decoder_stage(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_convolution_block(inputs, outputs, kernel=1), _convolution_block(outputs, outputs))


def _attention_layer() -> nn.TransformerEncoderLayer:
    return nn.TransformerEncoderLayer(
        _TOKEN_CHANNELS, nhead=6, dim_feedforward=512, dropout=0.0, batch_first=True, norm_first=True
    )


def _upsample_and_join(coarse: Tensor, fine: Tensor) -> Tensor:
    # ONNX Runtime has a faster kernel for a factor than for a size. So an input's sides must be multiples of 32.
    upsampled = functional.interpolate(coarse, scale_factor=2, mode="bilinear")
    return torch.cat([upsampled.to(fine.dtype), fine], 1)


def _position_encoding(rows: int, columns: int, device: torch.device) -> Tensor:
    """Return, for each cell, row by row, sines and cosines of its centre in fractions of the image."""
    ys = (torch.arange(rows, device=device) + 0.5) / rows
    xs = (torch.arange(columns, device=device) + 0.5) / columns
    centres = torch.cartesian_prod(ys, xs)
    frequencies = torch.arange(1, _POSITION_FREQUENCIES + 1, device=device)
    angles = (centres[..., None] * math.pi * frequencies).flatten(1)
    return torch.cat([angles.sin(), angles.cos()], 1)


def _central_attention(states: int, size_px: Sequence[int]) -> Tensor:
    """Return attention logits that favour a crop's middle columns, since its sides show other teeth."""
    columns = size_px[0] // CLOSE_UP_STRIDE
    rows = size_px[1] // CLOSE_UP_STRIDE
    xs = torch.linspace(-1, 1, columns)
    return (-4 * xs**4).expand(states, rows, -1).clone()
