"""Turn a model that the settings or `--model` name into a pack, by mapping its classes to ours."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from opgnode.config.experts import ExpertSettings, ModelSettings, Use
from opgnode.pipeline.detection.calibration import Fit, SiteCalibration
from opgnode_models import ExpertName, WeightsError
from opgnode_models.detection import EXPERT_OF_LABEL, STRUCTURES, expert_of, plain_name
from opgnode_models.networks.runtimes import NetworksOf
from opgnode_models.packs.class_names import LEFT_OUT, known_labels
from opgnode_models.packs.formats import LoadedDetector
from opgnode_models.packs.networks import NetworksPack
from opgnode_models.packs.objects import ObjectsPack
from opgnode_models.packs.pack import Pack
from opgnode_models.weights import Weights, read_json
from opgnode_reporting.vocabulary import TERM_OF_LABEL


@dataclass(frozen=True)
class SiteModel:
    """A site's own model, ready to detect."""

    name: str
    use: Use
    pack: Pack
    classes: dict[str, str]
    """Our label for each of its classes, by its own name. Empty for one that is not reported."""
    calibration: SiteCalibration | None = None

    @property
    def fits(self) -> Mapping[str, Fit]:
        """Its calibration for its use, by kind."""
        return self.calibration.fits.get(self.use, {}) if self.calibration and self.use != "watch" else {}


def site_model(
    name: str,
    settings: ModelSettings,
    model: LoadedDetector | Weights,
    experts: Mapping[ExpertName, ExpertSettings],
    networks_of: NetworksOf,
    floor: float | None = None,
) -> SiteModel:
    """Make a pack of a model. An expert's switch and threshold hold for its classes too. Raises WeightsError."""
    off = {expert for expert, chosen in experts.items() if not chosen.enabled}
    mapped = mapped_classes(name, settings, model)
    classes = {theirs: LEFT_OUT if expert_of(label) in off else label for theirs, label in mapped.items()}
    labels = [label for label in classes.values() if label]
    if not labels:
        raise WeightsError(f"{settings.path}: every expert that it has classes for is switched off")

    thresholds = {expert: chosen.threshold for expert, chosen in experts.items() if chosen.threshold}
    if settings.threshold:
        thresholds = dict.fromkeys(ExpertName, settings.threshold)
    pack: Pack
    if isinstance(model, Weights):
        pack = NetworksPack(model, networks_of(model), labels, thresholds, floor)
    else:
        pack = ObjectsPack(
            predict=model.predict,
            input=model.input,
            classes={plain_name(theirs): label for theirs, label in classes.items()},
            thresholds={label: thresholds.get(expert_of(label), model.threshold_of(label)) for label in labels},
            card=model.card,
            sha256=model.sha256,
            floor=floor,
        )
    file = None if settings.use == "watch" else settings.calibration_file
    return SiteModel(name, settings.use, pack, classes, read_json(SiteCalibration, file) if file else None)


def check_calibrations(models: Sequence[SiteModel], weights: Weights) -> None:
    """Raise WeightsError unless each calibration was made for what is loaded, and is the only one for its kinds."""
    for model in models:
        if calibration := model.calibration:
            changes = {
                "another model": calibration.model_sha256 != model.pack.sha256,
                "other classes": calibration.classes != model.classes,
                "other weights": model.use == "join" and calibration.weights_sha256 != weights.sha256,
            }
            for change, is_changed in changes.items():
                if is_changed:
                    remedy = f"run `opgnode models calibrate {model.name}` again"
                    raise WeightsError(f"models.{model.name}.calibration_file was made for {change}; {remedy}")
    for one, other in combinations(models, 2):
        if shared := one.fits.keys() & other.fits.keys():
            raise WeightsError(
                f"{one.name} and {other.name} are both calibrated for {min(shared)}, and only one can be"
            )


def mapped_classes(name: str, settings: ModelSettings, model: LoadedDetector | Weights) -> dict[str, str]:
    """Return our label for each of a model's classes, by its own name. Raises WeightsError with the remedy."""
    labels = proposed_classes(settings, model)
    strangers = set(map(plain_name, settings.classes)) - set(map(plain_name, labels))
    if strangers:
        raise WeightsError(f"models.{name}.classes: the model has no class {min(strangers)}, only {', '.join(labels)}")
    unknown = [theirs for theirs, label in labels.items() if label is None]
    if unknown:
        raise _unknown_classes(name, settings, model, unknown)
    classes = {theirs: label or LEFT_OUT for theirs, label in labels.items()}
    for theirs, label in classes.items():
        if label and (objection := _objection(theirs, label, model)):
            raise WeightsError(f"models.{name}.classes: {theirs} cannot be {label}, since {objection}")
    if not any(classes.values()):
        raise WeightsError(f"{settings.path}: all of its classes are left out; map one in models.{name}.classes")
    return classes


def proposed_classes(settings: ModelSettings, model: LoadedDetector | Weights) -> dict[str, str | None]:
    """Return the label that the settings give each class, or else the usual one, or else None."""
    if isinstance(model, Weights):
        names: Sequence[str] = model.classes.labels
        usual = {plain_name(label): label for label in names if label in reportable_labels()}
    else:
        names = model.predict.class_names
        usual = known_labels(names, reportable_labels()) | {label: label for label in model.tuned_thresholds}
        if not model.predict.has_outlines:
            usual |= {theirs: LEFT_OUT for theirs, label in usual.items() if label in STRUCTURES}
    labels = usual | {plain_name(theirs): label for theirs, label in settings.classes.items()}
    return {theirs: labels.get(plain_name(theirs)) for theirs in names}


def reportable_labels() -> set[str]:
    """Return the classes that a report can use, with those of any kind that was added since the import."""
    return {*EXPERT_OF_LABEL, *TERM_OF_LABEL}


def _objection(theirs: str, label: str, model: LoadedDetector | Weights) -> str | None:
    """Say why a class cannot have this label, or return None if it can."""
    if label not in reportable_labels():
        return f"ours are {_our_classes()}"
    if isinstance(model, Weights):
        return None if label == theirs else "a weights folder's classes can only be left out"
    if label in STRUCTURES and not model.predict.has_outlines:
        return "the model gives only boxes, and distances need outlines"
    return None


def _unknown_classes(
    name: str, settings: ModelSettings, model: LoadedDetector | Weights, unknown: Sequence[str]
) -> WeightsError:
    """Show the mapping to write. A whole table is shown only if it can replace no other key, such as `use`."""
    table = {**settings.classes, **dict.fromkeys(unknown, LEFT_OUT)}
    pairs = ", ".join(f"{_in_toml(theirs)} = {_in_toml(label)}" for theirs, label in table.items())
    subject = str(settings.path)
    new_kind = 'add a line such as kinds.pulp_stone = { place = "tooth" }'
    if isinstance(model, LoadedDetector) and model.format == "function":
        subject = model.card.name
        every_class = {theirs: label or LEFT_OUT for theirs, label in proposed_classes(settings, model).items()}
        mapping = f"Give its opgnode.Model classes={every_class}"
        new_kind = 'call opgnode.add_kind("pulp_stone")'
    elif settings.model_fields_set == {"path"}:
        whole_table = f"models.{name} = {{ path = {_in_toml(settings.path)}, classes = {{ {pairs} }} }}"
        mapping = f"At the top of a settings file (--config), write {whole_table}"
    else:
        mapping = f"Beside the other keys of models.{name}, write classes = {{ {pairs} }}"
    return WeightsError(
        f"{subject}: unknown classes {', '.join(unknown)}. {mapping} and fill in our class for each, or leave it empty "
        f"to leave the class out. Ours are {_our_classes()}. For a new kind of finding, {new_kind}, "
        "and fill in that name"
    )


def _in_toml(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _our_classes() -> str:
    return f"the FDI numbers, {', '.join(sorted(label for label in reportable_labels() if not label.isdigit()))}"
