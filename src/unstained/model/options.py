"""The choices that hold for a run, whatever its recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from unstained.errors import InputError
from unstained.model.labels import Merges
from unstained.model.workers import Workers


@dataclass(frozen=True, kw_only=True)
class Options:
    classes: Merges | None = None
    normal: Sequence[str] | None = None
    pixel_size_um: float | None = None
    laser_nm: float | None = None
    calibration: Path | None = None
    seed: int = 0
    folds: int | None = None
    """Each split holds out one patient in this many. None leaves it to the recipe."""
    splits: int | None = None
    """How many Monte-Carlo splits to draw. None leaves it to the recipe."""
    error_level: float = 0.05
    jobs: int | None = None
    cluster: str | None = None
    cache: Path | None = None
    """A folder for prepared fields and networks' checkpoints, from which a later run resumes."""
    workers: Workers = field(init=False)

    def __post_init__(self) -> None:
        least = {"seed": 0, "folds": 2, "splits": 1}
        for name, lowest in least.items():
            if getattr(self, name) is not None and getattr(self, name) < lowest:
                raise InputError(f"--{name} must be at least {lowest}.")
        if not 0 < self.error_level < 0.5:
            raise InputError("--error-level is a share between 0 and 0.5, such as 0.05.")
        if self.cluster and self.cache is None:
            raise InputError("A cluster needs a `cache` folder that all its workers can reach.")
        for name in ("calibration", "cache"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, Path(getattr(self, name)).absolute())
        object.__setattr__(self, "workers", Workers(self.jobs, self.cluster))

    def located(self, path: Path) -> Path:
        """A cluster's workers are in other folders, so they need whole paths."""
        return path.absolute() if self.cluster else path
