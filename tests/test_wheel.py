"""A wheel holds every file of every package."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_all_source_and_data_under_one_name(tmp_path):
    source = tmp_path / "source"
    packages = [path.parent for path in ROOT.glob("*/__init__.py")]
    for package in packages:
        shutil.copytree(
            package, source / package.name, ignore=shutil.ignore_patterns("__pycache__")
        )
    wanted = {
        f"sickbay/{p.relative_to(source).as_posix()}" for p in source.rglob("*") if p.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", source], check=True)

    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert "sickbay/cli/main.py" in wanted
    assert held == wanted
