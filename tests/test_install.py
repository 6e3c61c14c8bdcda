import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("arc", "sandbox", "debate", "plots")


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(lab):
    source, site = lab.folder / "source", lab.folder / "site"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {file.relative_to(source).as_posix() for file in source.rglob("*") if file.is_file()}
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(site)
    with lab.spawn("", env=os.environ | {"PYTHONPATH": str(site)}) as process:
        assert '"complete": true' in process.communicate()[0]


def test_imports_run_one_way():
    banned = {"arc": ("sandbox", "debate", "plots"), "sandbox": ("arc", "debate", "plots"), "debate": ("plots",)}
    for package, others in banned.items():
        words = [line.split() for file in (ROOT / package).rglob("*.py") for line in file.read_text().splitlines()]
        imported = {line[1].partition(".")[0] for line in words if len(line) > 1 and line[0] in ("import", "from")}
        assert package in imported and not imported & set(others)
