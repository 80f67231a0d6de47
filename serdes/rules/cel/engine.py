"""The one import of the engine, whose package does not declare its types."""

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_math, ext_strings  # type: ignore[import-untyped]

__all__ = ["cel", "ext_math", "ext_strings"]
