"""Text search in English and Chinese, with no model to download."""

from typing import TYPE_CHECKING, Any

from reach_manifest.search.index import Hit, Index
from reach_manifest.search.tools import ToolSearch

if TYPE_CHECKING:
    from reach_manifest.search.embeddings import Embeddings

__all__ = ["Embeddings", "Hit", "Index", "ToolSearch"]


def __getattr__(name: str) -> Any:
    """`Embeddings` is imported on first use, since it brings the HTTP client with it."""
    if name != "Embeddings":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from reach_manifest.search.embeddings import Embeddings

    return Embeddings
