"""Inputs as people have them."""

import io
import zipfile

import numpy as np
import pytest

import irlens
from support.strict_cupy import DeviceArray


def identity(short):
    return f"func.func @main(%x: tensor<{short}>) -> tensor<{short}> {{ return %x : tensor<{short}> }}"


def test_wide_integers_are_rounded_once_or_not_at_all(run):
    # Just over halfway between two f32s, by less than an f64 can tell.
    assert run(identity("1xf32"), np.array([2**60 + 2**36 + 1]))[0].tolist() == [2**60 + 2**37]
    assert run(identity("2xi64"), [2**53 + 1, 1.0])[0].tolist() == [2**53 + 1, 1]
    assert run(identity("2xui64"), [2**64 - 1, 1])[0].tolist() == [2**64 - 1, 1]


def test_a_mask_is_not_silently_dropped(run):
    with pytest.raises(irlens.RunError, match="filled"):
        run(identity("2xf32"), np.ma.array([1.0, 2.0], mask=[False, True]))


def test_a_cupy_array_is_an_input(run):
    x = DeviceArray(np.array([1.5, -2.0]))
    assert run(identity("2xf16"), x)[0].tolist() == [1.5, -2]
    assert run(identity("2x2xf16"), [x, x])[0].tolist() == [[1.5, -2]] * 2


def test_a_torch_tensor_is_an_input(run):
    torch = pytest.importorskip("torch")  # too large to require, even in CI
    x = torch.tensor([1.5, -2.0])
    narrow, learned = [x.half(), x.bfloat16(), x.to(torch.float8_e4m3fn)], x.clone().requires_grad_()
    for given in [x, *narrow, learned, list(learned), x.to_sparse(), (x * -1j).conj().imag, x.repeat(2, 1).T[:, 0]]:
        assert run(identity("2xbf16"), given)[0].tolist() == [1.5, -2]
    with pytest.raises(irlens.RunError, match="cannot be read"):
        run(identity("2xf32"), x.to("meta"))


def saved(save, *arrays):
    save(file := io.BytesIO(), *arrays)
    return file.getvalue()


def zipped(name, contents):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, contents)
    return file.getvalue()


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_file_is_read_in_any_layout_and_under_any_name(save, run, tmp_path):
    (path := tmp_path / "mes données.BIN").write_bytes(saved(save, np.arange(6, dtype=">f8").reshape(3, 2).T))
    assert run(identity("2x3xf32"), path)[0].tolist() == [[0, 2, 4], [1, 3, 5]]


NPY = saved(np.save, np.ones(2, "f4"))
HUGE = NPY.replace(b"(2,), }" + b" " * 12, b"(9999999999999,), }")
DAMAGED = {
    "empty": (b"", "not a whole .npy"),
    "cut short": (NPY[:-3], "not a whole .npy"),
    "an open bracket": (NPY.replace(b"}", b"("), "not a whole .npy|header"),
    "an unknown type": (NPY.replace(b"<f4", b"<f1"), "as float32"),
    "from torch.save": (zipped("data.pkl", b"\x80\x02 and so on"), "never reads pickles"),
    "a huge shape": (HUGE, "tensor_bytes"),
    "a huge member": (zipped("arg0.npy", HUGE), "tensor_bytes"),
}


@pytest.mark.parametrize(("contents", "complaint"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file_is_named(contents, complaint, tmp_path):
    (path := tmp_path / "x.npy").write_bytes(contents)
    with pytest.raises(irlens.Error, match=complaint):
        irlens.run(irlens.parse(identity("2xf32")), path)
