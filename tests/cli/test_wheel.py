import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.cli.commands import NINE_BASKETS, saved

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result


def install(folder):
    """Install a new wheel in an environment that borrows this one's dependencies."""
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=CHECKOUT)
    venv.create(folder, symlinks=True)
    pip = sys.executable, "-m", "pip", "--python", folder / "bin" / "python"
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", *folder.glob("*.whl"))
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages / "streamminer"


def make_read_only(package):
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # Root writes anywhere, but not beneath a file.
        folder.chmod(0o555)


def test_a_read_only_install_of_the_wheel_runs_and_compiles_only_once(tmp_path):
    folder, home = tmp_path / "environment", tmp_path / "home"
    make_read_only(package := install(folder))
    options = {"env": {"HOME": str(home), "PATH": os.defpath}}
    origin = "import streamminer; print(*streamminer.__path__)"
    assert run(folder / "bin" / "python", "-c", origin, **options).stdout == f"{package}\n"
    mine = "mine", saved("nine.csv", NINE_BASKETS), "--min-count", "3", "--format", "csv"
    first, second = (run(folder / "bin" / "streamminer", *mine, **options) for _ in range(2))
    assert "Books,DVD,5," in first.stdout
    assert second.stdout == first.stdout
    assert "Compiling" in first.stderr
    assert "Compiling" not in second.stderr
    assert list(home.rglob("*.nbi"))
