"""Spares SGLang the work of inspecting our detectors."""

import inspect
from typing import TypeVar

_Detector = TypeVar("_Detector", bound=type)


def with_signature(detector: _Detector) -> _Detector:
    """Caches a detector's signature. SGLang inspects it for each instance, which is slower than a parse."""
    detector.__signature__ = inspect.signature(detector)  # type: ignore[attr-defined]
    return detector
