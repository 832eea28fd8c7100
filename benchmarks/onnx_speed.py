"""CPU time of all-MiniLM-L6-v2 on 128 tokens, beside ONNX Runtime's. Each gets one thread.

Run it as `python benchmarks/onnx_speed.py`. It needs onnx, onnxruntime and huggingface_hub.
"""

import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path

ROUNDS = 15
STATIC = ["infer-shapes{inputs=1x128,1x128,1x128}", "fold-onnx"]
LOWER = ["decompose-onnx", "convert-onnx-to-stablehlo"]


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # it is read once, as NumPy loads
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    import irlens
    from support import minilm

    inputs, session = minilm.batch([" ".join(minilm.SENTENCES * 2)], 128), minilm.reference_session()
    module = irlens.load(minilm.model_path())
    runs = {"ONNX Runtime": partial(session.run, None, inputs)}
    for name, passes in {"imported": [], "folded": STATIC, "lowered": LOWER, "folded, lowered": STATIC + LOWER}.items():
        runs[name] = partial(irlens.run, irlens.pipeline(module, passes)[-1].module, inputs)
    outputs = {name: work()[0] for name, work in runs.items()}
    # Taking turns spreads the machine's other load over all of them.
    rounds = [{name: cpu_seconds(work) for name, work in runs.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in runs}
    for name, seconds in medians.items():
        ratio, difference = seconds / medians["ONNX Runtime"], abs(outputs[name] - outputs["ONNX Runtime"]).max()
        print(f"{name:16} {seconds * 1000:5.0f} ms {ratio:5.1f}×   largest difference {difference:.0e}")


if __name__ == "__main__":
    main()
