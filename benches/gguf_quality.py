"""Prints the KL divergence of narrowcast's GGUF mixes and of llama-quantize's, with and without an
imatrix, and what each quantizer cost. It exits with 1 if narrowcast's is ever the higher.

What llama.cpp alone computes is kept in the work folder, so a second run is twice as quick.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

CONTEXT = 512


@dataclass
class Run:
    output: str
    cpu_seconds: float
    peak_megabytes: float


def run(*command: object) -> Run:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{output[-2000:]}")
    return Run(output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


@dataclass
class Judge:
    """llama.cpp's programs, at work on one model."""

    programs: Path
    model: Path
    text: Path
    chunks: int
    threads: int
    work: Path

    def evaluate(self, program: str, model: Path, text: Path, *more: object) -> str:
        size = ["-c", CONTEXT, "-b", CONTEXT, "--chunks", self.chunks, "-t", self.threads]
        return run(self.programs / program, "-m", model, "-f", text, *size, *more).output

    def imatrix(self) -> Path:
        """From the reference manual that comes with Python."""
        path = self.work / "imatrix.gguf"
        if not path.exists():
            text = self.work / "calibration.txt"
            text.write_text("\n".join(topics.values()))
            self.evaluate("llama-imatrix", self.model, text, "--no-ppl", "-o", path)
        return path

    def divergence(self, quantized: Path) -> str:
        """The mean and its standard error."""
        logits = self.work / "logits"
        if not logits.exists():
            partial = logits.with_suffix(".partial")
            self.evaluate("llama-perplexity", self.model, self.text, "--save-all-logits", partial)
            partial.rename(logits)
        against = ["--kl-divergence", "--kl-divergence-base", logits]
        # On a busy machine it can exit before it has printed its last lines.
        for _ in range(3):
            output = self.evaluate("llama-perplexity", quantized, self.text, *against)
            if found := re.search(r"Mean +KLD: +(\S+) ± +(\S+)", output):
                return f"{found[1]} ± {found[2]}"
        sys.exit(f"llama-perplexity printed no divergence:\n{output[-2000:]}")

    def measure(self, quantizer: Sequence[object], output: Path) -> list[str]:
        cost = run(*quantizer)
        divergence = self.divergence(output)
        output.unlink()
        return [divergence, f"{cost.cpu_seconds:.1f} s, {cost.peak_megabytes:.0f} MB"]

    def theirs(self, mix: str, calibrated: bool) -> list[str]:
        record = self.work / f"{mix}{'-imatrix' * calibrated}.txt"
        if not record.exists():
            output = self.work / "theirs.gguf"
            imatrix = ["--imatrix", self.imatrix()] if calibrated else []
            command = [self.programs / "llama-quantize", *imatrix, self.model, output, mix, 1]
            record.write_text("\n".join(self.measure(command, output)))
        return record.read_text().splitlines()

    def ours(self, narrowcast: str, mix: str, calibrated: bool) -> list[str]:
        output = self.work / f"ours-{os.getpid()}.gguf"
        imatrix = ["--imatrix", self.imatrix()] if calibrated else []
        flags = ["--to", mix, "--threads", 1, *imatrix]
        return self.measure([narrowcast, "quantize", self.model, output, *flags], output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file in f16, bf16 or f32")
    parser.add_argument("mixes", nargs="*", default=["q4_k_m", "iq4_xs", "q4_0"])
    parser.add_argument("--narrowcast", default="target/release/narrowcast")
    parser.add_argument("--text", type=Path, default="/usr/share/common-licenses/GPL-3")
    parser.add_argument("--chunks", type=int, default=8, help=f"of {CONTEXT} tokens")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="to run the model")
    parser.add_argument("--work", type=Path, default="target/gguf-quality")
    arguments = parser.parse_args()
    if "NARROWCAST_LLAMA_CPP" not in os.environ:
        sys.exit("Set NARROWCAST_LLAMA_CPP to the folder of llama.cpp's programs.")

    programs = Path(os.environ["NARROWCAST_LLAMA_CPP"])
    work = arguments.work / f"{arguments.model.stem}-{arguments.text.stem}-{arguments.chunks}"
    work.mkdir(parents=True, exist_ok=True)
    judge = Judge(
        programs, arguments.model, arguments.text, arguments.chunks, arguments.threads, work
    )
    print("| Mix | imatrix | narrowcast | CPU, memory | llama-quantize | CPU, memory |")
    print("|---|---|---|---|---|---|")
    losses = 0
    for mix in arguments.mixes:
        for calibrated in (False, True):
            theirs = judge.theirs(mix, calibrated)
            ours = judge.ours(arguments.narrowcast, mix, calibrated)
            print("|", " | ".join([mix, "yes" if calibrated else "no", *ours, *theirs]), "|")
            sys.stdout.flush()
            losses += float(ours[0].split()[0]) > float(theirs[0].split()[0])
    sys.exit(1 if losses else 0)


if __name__ == "__main__":
    main()
