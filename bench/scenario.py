"""What every scenario is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent

T = TypeVar("T")


@dataclass(frozen=True)
class Bench:
    steelwool: Path
    quick: bool
    # Whether Hadoop is measured too.
    peer: bool

    @property
    def generator(self) -> Path:
        return self.steelwool.with_name("steelwool-load")

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full


# Its "summary" is printed, and all of it goes into the JSON file.
Result = dict[str, Any]
Scenario = Callable[[Bench], Result]
