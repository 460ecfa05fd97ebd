"""Ways to read a file that a test spells out."""

import pytest

from streamminer.settings import parse
from streamminer.settings.files import FileSettings
from streamminer.sources.files import read_file


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text or bytes under a name, and read them with some settings."""
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="sales.csv", *, times=False, **settings):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, parse(FileSettings, settings), times=times)

    return read


@pytest.fixture(scope="session")
def baskets(read):
    """The same, giving each basket as its sorted items joined by ``+``."""
    return lambda *file, **settings: list(map("+".join, read(*file, **settings).baskets))
