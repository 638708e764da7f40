"""Discriminative fine-tuning of an `HMM` with Lightning: cross-entropy on its forward scores."""

import hashlib
import logging
import os
import sys
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from emotorch.models.folds import balanced_weights
from emotorch.models.hmm.model import HMM
from emotorch.runtime.storage import fingerprint, remove, scratch_folder

Sequences = tuple[Sequence[Tensor], np.ndarray]
Example = tuple[Tensor, Tensor, Tensor, Tensor]

_BATCH = 32
_PATIENCE = 3
_LOSS = "held_out_loss"


class SequenceData(lightning.LightningDataModule):
    """Prepared sequences with their classes, as (frames, lengths, classes, weights) batches of like length."""

    def __init__(self, training: Sequences, held_out: Sequences, *, classes: int, seed: int) -> None:
        super().__init__()
        # As arrays: tensors would reach the processes of DDP through /dev/shm, which is small in a container.
        self.training, self.held_out = (([x.numpy() for x in sequences], y) for sequences, y in (training, held_out))
        self.classes, self.seed = classes, seed

    def _loader(self, data: tuple[list[np.ndarray], np.ndarray], rng: np.random.Generator | None) -> DataLoader[Any]:
        sequences, y = list(map(torch.from_numpy, data[0])), torch.as_tensor(data[1])
        weights = balanced_weights(y, torch.ones_like(y), self.classes).float()
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        # Length goes with emotion, so the order by length is blurred: batches must mix the classes.
        order = np.argsort(lengths.numpy() * (rng.uniform(0.6, 1.4, len(y)) if rng else 1), kind="stable")
        batches = np.array_split(order, -(-len(order) // _BATCH))

        def collate(rows: np.ndarray) -> Example:
            return pad_sequence([sequences[n] for n in rows], batch_first=True), lengths[rows], y[rows], weights[rows]

        shuffled = [batches[n] for n in rng.permutation(len(batches))] if rng else batches
        return DataLoader(shuffled, batch_size=None, collate_fn=collate, generator=torch.Generator())  # type: ignore[arg-type]

    def train_dataloader(self) -> DataLoader[Any]:
        """Its order follows from the seed and the epoch alone, so a resumed run repeats an unbroken one."""
        epoch = self.trainer.current_epoch if self.trainer else 0
        return self._loader(self.training, np.random.default_rng([self.seed, epoch]))

    def val_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.held_out, None)


class FineTuning(lightning.LightningModule):
    """Trains all of an HMM's parameters."""

    def __init__(self, model: HMM, *, learning_rate: float) -> None:
        super().__init__()
        self.model, self.learning_rate = model, learning_rate
        for parameter in model.parameters():
            parameter.requires_grad_(parameter.numel() > 0)

    def _loss(self, batch: Example) -> Tensor:
        x, lengths, y, weights = batch
        scores = self.model.log_probabilities(self.model.standardised(x), lengths)
        return -(scores.gather(-1, y[:, None])[:, 0] * weights).mean()  # nll_loss has no deterministic CUDA kernel

    def training_step(self, batch: Example, _: int) -> Tensor:
        return self._loss(batch)

    def validation_step(self, batch: Example, _: int) -> None:
        self.log(_LOSS, self._loss(batch), batch_size=len(batch[1]), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        shears = [self.model.speech.shear, self.model.silence.shear]
        others = [parameter for name, parameter in self.model.named_parameters() if not name.endswith("shear")]
        groups: list[dict[str, Any]] = [{"params": others}, {"params": shears, "lr": self.learning_rate / 5}]
        return torch.optim.Adam(groups, self.learning_rate)


class _OneMachine(DDPStrategy):
    """DDP whose processes meet through a file and talk over loopback: torch would listen on every interface."""

    def __init__(self, folder: Path) -> None:
        super().__init__(start_method="spawn")
        folder.mkdir(parents=True, exist_ok=True)
        self._meeting = str((folder / uuid.uuid4().hex).absolute())

    def setup_distributed(self) -> None:
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if sys.platform == "linux" else ():
            os.environ.setdefault(name, "lo")
        self.set_world_ranks()
        backend = "nccl" if self.root_device.type == "cuda" else "gloo"
        store = torch.distributed.FileStore(self._meeting, self.world_size)  # a file:// address breaks on a space
        torch.distributed.init_process_group(backend, store=store, rank=self.global_rank, world_size=self.world_size)
        super().setup_distributed()


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning's advice is for those who call it, and a cross-validation would repeat it for every fold."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def finetune(
    model: HMM, training: Sequences, held_out: Sequences, *, epochs: int, learning_rate: float, devices: int, seed: int
) -> HMM:
    """The model at its best epoch.

    Checkpoints are kept in the cache, under a key made of the starting model, until it finishes. So the
    same call goes on from where an interrupted one stopped.
    """
    start = hashlib.sha256(b"".join(x.cpu().numpy().tobytes() for x in model.state_dict().values())).hexdigest()
    folder = (
        scratch_folder()
        / "checkpoints"
        / fingerprint(start, held_out[1].tolist(), epochs, learning_rate, devices, seed)
    )
    device, best, last = model.mean.device, folder / "best.ckpt", folder / "latest.ckpt"
    keep = {"dirpath": folder, "enable_version_counter": False}
    with _quiet():
        trainer = lightning.Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" and devices == 1 else devices,
            strategy=_OneMachine(folder) if devices > 1 else "auto",
            plugins=[LightningEnvironment()],  # a job of a SLURM array is not one rank of something larger
            max_epochs=epochs,
            callbacks=[
                EarlyStopping(_LOSS, patience=_PATIENCE),
                ModelCheckpoint(filename=best.stem, monitor=_LOSS, save_weights_only=True, **keep),  # type: ignore[arg-type]
                ModelCheckpoint(filename=last.stem, **keep),  # type: ignore[arg-type]
            ],
            reload_dataloaders_every_n_epochs=1,
            num_sanity_val_steps=0,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            default_root_dir=folder,
        )
        module = FineTuning(model, learning_rate=learning_rate)
        with torch.enable_grad():
            data = SequenceData(training, held_out, classes=model.classes, seed=seed)
            trainer.fit(module, datamodule=data, ckpt_path=last if last.exists() and best.exists() else None)
    module.load_state_dict(torch.load(best, map_location="cpu", weights_only=True)["state_dict"])
    remove(folder)
    return model.requires_grad_(False).to(device)
