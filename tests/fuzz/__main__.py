"""`python -m fuzz TARGET FAULTS_FOLDER [libFuzzer's arguments]`, from tests/.

It goes on past a fault, and keeps the shortest input of each kind in the folder, beside its traceback.
"""

import sys
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["irlens"]):
    from . import targets


def kind_of(fault):
    """Where it was raised; for a parse error, which always comes from one place, the start of its complaint too."""
    frame = traceback.extract_tb(fault.__traceback__)[-1]
    words = str(fault).partition(": ")[2].split()[:4] if isinstance(fault, targets.irlens.Error) else []
    return "-".join([type(fault).__name__, Path(frame.filename).stem, str(frame.lineno), *filter(str.isalpha, words)])


def keeping_faults(target, folder):
    def attempt(data):
        try:
            target(data)
        except Exception as fault:
            kept = folder / kind_of(fault)
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                kept.with_name(f"{kept.name}.traceback").write_text(traceback.format_exc(), "utf-8", "replace")

    return attempt


def main(target, folder, *arguments):
    Path(folder).mkdir(parents=True, exist_ok=True)
    atheris.Setup([sys.argv[0], *arguments], keeping_faults(getattr(targets, target), Path(folder)))
    atheris.Fuzz()


main(*sys.argv[1:])
