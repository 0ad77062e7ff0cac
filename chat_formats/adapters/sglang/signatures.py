"""Spares SGLang the work of inspecting our detectors."""

import inspect
from typing import TypeVar

_Detector = TypeVar("_Detector", bound=type)


def with_signature(detector: _Detector) -> _Detector:
    """SGLang inspects a detector's signature each time it makes one, which takes longer than a parse."""
    detector.__signature__ = inspect.signature(detector)  # type: ignore[attr-defined]
    return detector
