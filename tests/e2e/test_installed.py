"""healthkit as people get it: from git or a wheel, outside the checkout, with another package."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.basics import need

ROOT = Path(__file__).parents[2]
SOURCE = ["pyproject.toml", "README.md", "healthkit", "plugins"]
NOT_SOURCE = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository_of_the_source(folder):
    folder.mkdir()
    for name in SOURCE:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=NOT_SOURCE)
        else:
            shutil.copy(ROOT / name, folder)
    git = [need("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the source"]):
        call(*git, *step)
    return f"git+file://{folder}"


@pytest.mark.timeout(900)
def test_a_wheel_built_from_git_runs_with_the_example_package(box):
    folder, pip = box.folder, [sys.executable, "-m", "pip"]
    url = repository_of_the_source(folder / "source")
    call(*pip, "wheel", "--no-deps", "--wheel-dir", folder, url)
    [wheel] = folder.glob("healthkit_core-*.whl")
    package = shutil.copytree(
        ROOT / "examples/healthkit-backups", folder / "pack", ignore=NOT_SOURCE
    )
    call(sys.executable, "-m", "venv", "--without-pip", folder / "fresh")
    python, healthkit = folder / "fresh/bin/python", folder / "fresh/bin/healthkit"
    call(*pip, "--python", python, "install", "--no-compile", wheel, f"{package}[test]")

    place = {"cwd": package, "env": box.env}
    call(python, "-m", "pytest", "-q", **place)
    assert "healthkit-backups" in call(healthkit, "plugins", **place)
    box.write("pack/dumps/monday.sql.gz", "too short")
    command = [healthkit, "run", "--act", "--config", "example.toml"]
    done = subprocess.run(command, capture_output=True, text=True, **place)
    assert done.returncode == 2 and "backup_small" in done.stdout, done.stderr
    assert "backup_small" in (package / "results.csv").read_text()
    assert len(list(package.glob("Maildir/new/*"))) == 1

    [site] = folder.glob("fresh/lib/python*/site-packages")
    for source, name in [(ROOT, "healthkit"), (ROOT / "plugins", "healthkit_plugins")]:
        files = [p for p in (source / name).rglob("*") if p.is_file() and p.suffix != ".pyc"]
        assert [p for p in files if not (site / p.relative_to(source)).exists()] == []
    tour = shutil.copytree(ROOT / "examples/tour", folder / "tour")
    call(python, tour / "show.py", **place)
