"""Every model that a node's settings name or that it has used, with its card and its days of use."""

from dataclasses import dataclass, replace
from datetime import date

from sqlalchemy import select

from opgnode.pipeline.run import Pipeline
from opgnode.storage.ledger.schema import ModelUse
from opgnode.storage.node import Node
from opgnode_models.weights import Card


@dataclass(frozen=True)
class ListedModel:
    """One version of one model. Of a former one, the node knows no more than its name, digest and days."""

    name: str
    sha256: str
    use: str
    classes: tuple[str, ...] = ()
    terms: str = ""
    limits: tuple[str, ...] = ()
    first_used: date | None = None
    last_used: date | None = None


def model_inventory(node: Node) -> list[ListedModel]:
    """Load the models of the settings, and add the former ones. Raises OperatorError if one cannot be loaded."""
    detector = Pipeline(node.settings, watching=True).detector
    watched = [model.pack for model in detector.site_models if model.use == "watch"]
    models = [
        _listed(detector.check.card, detector.check.sha256, "checks the image"),
        _listed(detector.lettering.card, detector.lettering.sha256, "reads markers and text"),
        *(_listed(pack.card, pack.sha256, "detects", *pack.labels) for pack in detector.packs),
        *(_listed(pack.card, pack.sha256, "watched", *pack.labels) for pack in watched),
        *(ListedModel(model.model, "", "language model") for model in node.settings.vlm.models.values()),
    ]
    uses = {(use.name, use.sha256): use for use in node.ledger.all(select(ModelUse).order_by(ModelUse.first_on))}
    present = {(model.name, model.sha256) for model in models}
    models += [ListedModel(*key, "not in these settings") for key in uses if key not in present]
    return [_with_days(model, uses.get((model.name, model.sha256))) for model in models]


def _listed(card: Card, sha256: str, use: str, *classes: str) -> ListedModel:
    return ListedModel(card.name, sha256, use, classes, card.terms, tuple(card.limits))


def _with_days(model: ListedModel, use: ModelUse | None) -> ListedModel:
    return replace(model, first_used=use.first_on, last_used=use.last_on) if use else model
