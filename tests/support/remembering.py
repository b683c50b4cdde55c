"""Most tests read the same synthetic panoramic. The real networks run on it once, and what they saw is kept."""

import hashlib
from functools import cache

from opgnode_models import open_weights
from opgnode_models.inference import passes
from opgnode_models.networks import runtimes
from opgnode_models.weights import BUNDLED

_KEPT_IMAGES = 24
_load = runtimes._load_in_int8
_infer = passes.infer
_kept = {}


def load_networks(weights):
    """Stands in for the loader. Any weights but the bundled ones are loaded as usual."""
    return _bundled() if weights.tensors.parent == BUNDLED else _load(weights)


def infer(networks, images, *, with_states=True):
    """Stands in for `passes.infer`. A batch, and any other networks, are run as usual."""
    if len(images) != 1 or networks is not _bundled():
        return _infer(networks, images, with_states=with_states)
    key = (hashlib.sha1(images[0].tobytes()).digest(), images[0].shape, with_states)
    _kept[key] = _kept.pop(key, None) or _infer(networks, images, with_states=with_states)
    if len(_kept) > _KEPT_IMAGES:
        del _kept[next(iter(_kept))]
    return list(_kept[key])


@cache
def _bundled():
    return _load(open_weights())
