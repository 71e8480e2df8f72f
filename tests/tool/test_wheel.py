"""What a new user gets: the wheel, in a new environment, in another folder."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
EACH_COMMAND_ON_EACH_FORMAT = """
import sys
from disco_fever.cli.main import run

sample = "--label label --protect mass"
for file in sys.argv[1:]:
    ending = file.split(":")[0].split(".")[1]
    for command in (
        f"train {file} {sample} --features leak,clean --strength 10 --epochs 3 --out t-{ending}",
        f"apply t-{ending} {file} --out scored.{ending}",
        f"flatten scored.{ending} {sample} --score score --out f-{ending}",
        f"evaluate scored.{ending} {sample} --score score --json",
    ):
        run(command.split())
"""


class User:
    def __init__(self, home):
        self.home, self.prefix = home, home / "venv"
        venv.create(self.prefix, symlinks=True)
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": self.prefix}))

    def __call__(self, program, *arguments, status=0):
        done = subprocess.run(
            [self.prefix / "bin" / program, *arguments],
            cwd=self.home,
            env={k: v for k, v in os.environ.items() if not k.startswith("PYTHON")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def borrow(self, requirements, extras=("",)):
        """Link just these packages, and what they require, from the running environment."""
        for wanted in map(Requirement, requirements or []):
            if wanted.marker and not any(wanted.marker.evaluate({"extra": e}) for e in extras):
                continue
            found = metadata.distribution(wanted.name)
            names = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
            new = [name for name in names if not (self.packages / name).is_symlink()]
            for name in new:
                (self.packages / name).symlink_to(found.locate_file(name))
            if new:
                self.borrow(found.requires, ["", *wanted.extras])

    def requirements(self):
        (installed,) = metadata.distributions(name="disco-fever", path=[str(self.packages)])
        return installed.requires


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("user"))
    offline = ["--no-deps", "--no-index"]
    build = [*PIP, "wheel", *offline, "--no-build-isolation", "--wheel-dir", user.home, ROOT]
    subprocess.run(build, check=True)
    (wheel,) = user.home.glob("*.whl")
    install = [*PIP, "--python", user.prefix, "install", *offline, "--ignore-installed", wheel]
    subprocess.run(install, check=True)
    user.borrow(user.requirements())
    return user


def test_the_environment_holds_nothing_undeclared(user):
    for module in ("pandas", "pytest", "ROOT", "snakemake", "xgboost"):
        assert "ModuleNotFoundError" in user("python", "-c", f"import {module}", status=1)
    where = user("python", "-c", "import disco_fever; print(disco_fever.__file__)")
    assert where.startswith(str(user.prefix))


def test_each_command_on_each_format(user, save, jets):
    files = []
    for name in ("a.root", "a.h5", "a.parquet", "a.npz", "a.csv"):
        save(name, jets).rename(user.home / name)
        files.append(name.replace(".root", ".root:jets"))
    printed = user("python", "-c", EACH_COMMAND_ON_EACH_FORMAT, *files).splitlines()
    figures = [json.loads(line) for line in printed if line.startswith("{")]
    assert figures == [figures[0]] * 5
    assert figures[0]["r50"] > 3


def test_help_and_evaluate_need_no_torch(user, jets_file):
    script = "import sys; from disco_fever.cli.main import run; run(); print(*sys.modules)"
    options = "--score clean --label label --protect mass"
    loaded = user("python", "-c", script, "evaluate", jets_file, *options.split()).split()
    assert "pyarrow" in loaded
    assert "torch" not in loaded
    assert "flatten" in user("disco-fever", "--help")


def test_the_demo_and_the_manuals_examples(user):
    assert "will use disco-" in user("disco-fever", "demo")
    pages = [
        (ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/your-data.md")
    ]
    examples = [re.findall(r"^```python\n(.*?)^```", page, re.M | re.S) for page in pages]
    assert all(examples)

    export = ["export", "disco-fever-demo/tagger", "--out", "tagger.onnx"]
    assert "pip install onnx" in user("disco-fever", *export, status=1)
    user.borrow(user.requirements(), ["onnx"])
    user("disco-fever", *export)
    user("python", "-c", "\n".join(block for blocks in examples for block in blocks))
