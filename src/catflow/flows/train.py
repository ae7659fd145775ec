"""The training job, for a worker with a GPU."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jobflow import Maker, job
from pydantic import BaseModel

from catflow.core.config import build, read_recipe
from catflow.core.formats import SCHEMA_VERSION
from catflow.training.recipe import TrainRecipe


class TrainingDoc(BaseModel):
    """A trained potential. Its weights stay in `folder`, on the worker."""

    schema_version: int = SCHEMA_VERSION
    kind: Literal["training"] = "training"
    folder: str
    checksums: dict[str, str]  # by objective, as are the errors
    errors: dict[str, dict[str, float]]


@dataclass
class TrainMaker(Maker):
    """Run `catflow train` as a job. Paths in the recipe are the worker's."""

    name: str = "train"
    recipe: dict[str, Any] = field(default_factory=lambda: read_recipe("train_paper", {}))

    def __post_init__(self) -> None:
        build(TrainRecipe, self.recipe, self.name)  # a mistake shows now, not after the queue

    @classmethod
    def from_recipe(cls, name: str, changes: dict[str, Any] | None = None) -> "TrainMaker":
        """The Maker of a YAML file or a built-in recipe, with values changed by dotted key."""
        return cls(recipe=read_recipe(name, changes or {}))

    @job(output_schema=TrainingDoc)
    def make(self, folder: str) -> TrainingDoc:
        """A job that trains into `folder`. Run again, it goes on from where it was stopped."""
        from catflow.training.train import train

        target = Path(folder).expanduser().absolute()
        checkpoints = train(build(TrainRecipe, self.recipe, self.name), target)
        return TrainingDoc(
            folder=str(target),
            checksums={name: checkpoint.checksum for name, checkpoint in checkpoints.items()},
            errors={name: checkpoint.errors for name, checkpoint in checkpoints.items()},
        )
