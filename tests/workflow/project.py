"""A copy of the project to run the workflow in."""

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import yaml

ROOT = Path(__file__).parents[2]
DATASETS = [f"results/datasets/{t}/{s}.h5" for t in ("w", "top") for s in ("train", "val", "test")]


@dataclass(frozen=True)
class Project:
    """The sources in `root`, run with `work` as the working directory."""

    root: Path
    work: Path

    @classmethod
    def check_out(cls, root, source=ROOT, conda=False):
        """Without `conda`, jobs run in the tests' own environment."""
        for name in ("config", "envs", "profiles", "resources", "src", "workflow"):
            shutil.copytree(
                source / name, root / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        shutil.copy(source / "Snakefile", root)
        path = root / "profiles/default/config.yaml"
        profile = yaml.safe_load(path.read_text())
        profile["conda-prefix"] = str(ROOT / profile["conda-prefix"])
        if not conda:
            profile.pop("software-deployment-method", None)
        path.write_text(yaml.safe_dump(profile))
        return cls(root, root)

    def with_copy_of_results(self, work):
        for name in ("results", ".snakemake"):
            shutil.copytree(self.work / name, work / name, symlinks=True)
        return replace(self, work=work)

    def command(self, *arguments, scale="miniature", **config):
        (self.work / "overrides.yaml").write_text(yaml.safe_dump({"scale": scale, **config}))
        return [
            *(sys.executable, "-m", "snakemake", *map(str, arguments)),
            *("--snakefile", str(self.root / "Snakefile")),
            *("--workflow-profile", str(self.root / "profiles/default")),
            *("--configfile", "overrides.yaml"),
        ]

    def start(self, command, **options):
        # No GPU, so that results are the same on every machine; no sources but this copy's.
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": ""}
        environment |= options.pop("env", {})
        return subprocess.Popen(command, cwd=self.work, env=environment, text=True, **options)

    def execute(self, command, succeeds=True, **options):
        with self.start(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        ) as job:
            output = job.communicate()[0]
        assert (job.returncode == 0) == succeeds, output[-6000:]
        return output

    def run(self, *arguments, succeeds=True, **config):
        return self.execute(self.command(*arguments, **config), succeeds)

    def pending(self, *targets, **config):
        """How many jobs of each rule a run would start."""
        output = self.run(*targets, "--dry-run", "--quiet", "rules", **config)
        rows = (line.split() for line in output.splitlines())
        jobs = {row[0]: int(row[1]) for row in rows if len(row) == 2 and row[1].isdigit()}
        return {rule: count for rule, count in jobs.items() if rule not in ("total", "all", "link")}

    def kill_when(self, pattern, *arguments):
        """SIGKILL a run and its jobs as soon as there is a file like `pattern` under results/."""
        command = self.command(*arguments)
        with self.start(command, start_new_session=True, stderr=subprocess.DEVNULL) as run:
            while not self.files(pattern):
                assert run.poll() is None, f"the run ended before it made {pattern}"
                time.sleep(0.02)
            os.killpg(run.pid, signal.SIGKILL)

    def files(self, pattern):
        return sorted((self.work / "results").glob(pattern))

    def stamps(self, pattern):
        return {path: path.stat().st_mtime_ns for path in self.files(pattern)}

    def delete(self, *patterns):
        for pattern in patterns:
            assert self.files(pattern), pattern
            for path in self.files(pattern):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def arrays(self, name):
        """The bytes of every array in a data set."""
        with h5py.File(self.work / name) as file:
            names = []
            file.visit(names.append)
            return {n: file[n][()].tobytes() for n in names if isinstance(file[n], h5py.Dataset)}
