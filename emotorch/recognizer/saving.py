"""A recogniser on disk: model.json and weights.safetensors. Nothing is pickled."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from emotorch import __version__
from emotorch.alignment.aligner import Aligner
from emotorch.data.storage import atomic, fingerprint
from emotorch.features.extractor import Extractor
from emotorch.features.settings import VERSION, FrontEnd
from emotorch.functional.framing import SAMPLE_RATE
from emotorch.models.hmm import HMM
from emotorch.models.svm import SVM
from emotorch.recognizer.module import Recognizer

FORMAT = 1
STARTERS = Path(__file__).with_name("starter")

_CLASSIFIERS: dict[str, type[SVM | HMM]] = {"svm": SVM, "hmm": HMM}


def save(recognizer: Recognizer, folder: Path) -> None:
    """Writes the folder whole, or not at all."""
    state = recognizer.state_dict()
    tensors = {name: value.cpu().contiguous() for name, value in state.items() if not name.startswith("extractor.")}
    weights, settings = safetensors.torch.save(tensors), asdict(recognizer.extractor.settings)
    if "whisper" in recognizer.extractor.features and os.path.isdir(settings["encoder"]):
        settings["encoder"] = os.path.abspath(settings["encoder"])
    description = {
        "format": FORMAT,
        "version": __version__,
        "about": recognizer.about,
        "classes": recognizer.classes,
        "features": recognizer.extractor.features,
        "front_end_version": VERSION,
        "front_end": settings,
        "column_names": fingerprint(recognizer.extractor.names),
        "normalize": recognizer.normalize,
        "classifier": {"kind": type(recognizer.classifier).__name__.lower(), **recognizer.classifier.config},
        "aligner": recognizer.aligner and recognizer.aligner.config,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    with atomic(folder) as draft:
        draft.mkdir()
        (draft / "weights.safetensors").write_bytes(weights)
        (draft / "model.json").write_text(json.dumps(description, indent=2, ensure_ascii=False) + "\n", "utf-8")


def find_model(path: str | os.PathLike[str]) -> Path:
    """A model's folder, given that, its run's folder, or the name of a starter model."""
    starters = [STARTERS / name for name in os.listdir(STARTERS) if name == str(path)]
    for folder in (Path(path), Path(path, "model"), *starters):
        if (folder / "model.json").is_file():
            return folder
    raise FileNotFoundError(
        f"{path} holds no model.json: name a folder that `emotorch train` wrote, or the starter model `emodb`"
    )


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    description = json.loads((folder / "model.json").read_text("utf-8"))
    if description["format"] > FORMAT or description["front_end_version"] > VERSION:
        raise NotImplementedError
    weights = (folder / "weights.safetensors").read_bytes()
    if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
        raise ValueError("weights.safetensors is not the file that was saved")
    return description, safetensors.torch.load(weights)


def load(path: str | os.PathLike[str], *, sample_rate: int = SAMPLE_RATE, encoder: str | None = None) -> Recognizer:
    """A saved recogniser, on the CPU.

    Args:
        path: a model's folder, the run's folder that holds it, or "emodb" for the starter model.
        sample_rate: of the waveforms that it will be given.
        encoder: where the Whisper encoder that it was trained with is now, if that has moved.
    """
    folder = find_model(path)
    try:
        description, tensors = _read(folder)
        config = dict(description["classifier"])
        classifier = _CLASSIFIERS[config.pop("kind")](**config)
        aligner = description["aligner"] and Aligner(**description["aligner"])
        for prefix, module in (("classifier.", classifier), ("aligner.", aligner)):
            if module:
                module.load_state_dict(
                    {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
                )
        settings: dict[str, Any] = asdict(FrontEnd(**description["front_end"])) | (
            {"encoder": encoder} if encoder else {}
        )
        features, names = description["features"], description["column_names"]
        rest: dict[str, Any] = {key: description[key] for key in ("classes", "normalize", "about")} | {
            "columns": tensors["columns"]
        }
        if len(rest["classes"]) != classifier.classes:
            raise ValueError("its classes are not its classifier's")
    except NotImplementedError:
        raise ValueError(
            f"{folder} was saved in a newer format than emotorch {__version__} reads: upgrade emotorch"
        ) from None
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"the model in {folder} is damaged ({type(error).__name__}: {error}): copy or train it again"
        ) from error
    extractor = Extractor(features, sample_rate=sample_rate, **settings)
    if fingerprint(extractor.names) != names:
        raise ValueError(
            f"the model in {folder} was trained on other columns than {features} now has: check its encoder"
        )
    return Recognizer(extractor, classifier, aligner=aligner, **rest).eval()
