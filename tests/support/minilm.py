"""all-MiniLM-L6-v2, a trained sentence encoder of 637 ONNX nodes, and padded batches of sentences for it."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np

from .outside import missing, package

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = (
    "The kettle clicked off just as the telephone began to ring.",
    "Rain is expected.",
    "A compiler pass that reorders a long sum can change its last few bits, and sometimes much more than that.",
    "Which platform does the night train to Vienna leave from?",
    "Fold the egg whites into the batter slowly, or the cake will not rise.",
    "In 2019 the council spent 4.7 million on a bridge that nobody uses!",
    "no",
    "Her second novel, written over one winter in a borrowed cabin, sold fewer copies than her first.",
)


@cache
def downloaded(name):
    hub = package("huggingface_hub")
    for _ in range(3):  # one dropped connection must not fail a test
        try:
            return hub.hf_hub_download(REPOSITORY, name)
        except Exception as error:  # each version of the client has its own errors for being offline
            reason = type(error).__name__
    return missing(f"{name} of {REPOSITORY} ({reason})")


def model_path():
    return downloaded("onnx/model.onnx")


@cache
def vocabulary():
    return json.loads(Path(downloaded("tokenizer.json")).read_text(encoding="utf-8"))["model"]["vocab"]


def token_ids(sentence):
    """BERT's WordPiece for ASCII text: each word is cut into the longest pieces that the vocabulary has."""
    pieces = []
    for word in re.findall(r"[a-z0-9]+|\S", sentence.lower()):
        start = 0
        while start < len(word):
            prefix = "##" if start else ""
            end = max(end for end in range(start + 1, len(word) + 1) if prefix + word[start:end] in vocabulary())
            pieces.append(prefix + word[start:end])
            start = end
    return [vocabulary()[piece] for piece in ("[CLS]", *pieces, "[SEP]")]


def batch(sentences=SENTENCES, length=None):
    """The model's inputs by name, padded or cut to `length` tokens, or else padded to the longest sentence."""
    rows = [token_ids(sentence)[:length] for sentence in sentences]
    width = length or max(map(len, rows))
    ids = np.array([np.pad(row, (0, width - len(row))) for row in rows], np.int64)
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def reference_session():
    """ONNX Runtime on one thread."""
    runtime = package("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return runtime.InferenceSession(model_path(), options, providers=["CPUExecutionProvider"])
