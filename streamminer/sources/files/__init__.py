"""Files and data frames, read as baskets."""

from streamminer.sources.files.reading import is_frame, read_file, read_frame
from streamminer.sources.files.receipts import MessageFile, Receipts

__all__ = ["MessageFile", "Receipts", "is_frame", "read_file", "read_frame"]
