"""Rounding and encodings against gfloat, on every value and every midpoint of every format up to 16 bits."""

import ml_dtypes
import numpy as np
import pytest

import irlens
from irlens.ir.backends import find_backend
from irlens.ir.numerics import F32, FORMATS, decode, encode, from_storage, to_storage
from support.outside import package

gfloat = package("gfloat")

# From MLIR's documentation of each type: bits, precision, bias, signed, infinities, -0, NaN codes at the top.
DEFINITIONS = {
    "f16": (16, 11, 15, True, True, True, 1023),
    "bf16": (16, 8, 127, True, True, True, 127),
    "f8E5M2": (8, 3, 15, True, True, True, 3),
    "f8E4M3": (8, 4, 7, True, True, True, 7),
    "f8E3M4": (8, 5, 3, True, True, True, 15),
    "f8E4M3FN": (8, 4, 7, True, False, True, 1),
    "f8E4M3FNUZ": (8, 4, 8, True, False, False, 0),
    "f8E5M2FNUZ": (8, 3, 16, True, False, False, 0),
    "f8E4M3B11FNUZ": (8, 4, 11, True, False, False, 0),
    "f8E5M3FNU": (8, 4, 15, False, False, False, 1),
    "f8E8M0FNU": (8, 1, 127, False, False, False, 1),
    "f6E2M3FN": (6, 4, 1, True, False, True, 0),
    "f6E3M2FN": (6, 3, 3, True, False, True, 0),
    "f4E2M1FN": (4, 2, 1, True, False, True, 0),
}
MODES = {"nearest-even": gfloat.RoundMode.TiesToEven, "toward-zero": gfloat.RoundMode.TowardZero}


def oracle(name):
    bits, precision, bias, signed, infinities, negative_zero, nans = DEFINITIONS[name]
    return gfloat.FormatInfo(
        name,
        bits,
        precision,
        bias=bias,
        is_signed=signed,
        domain=gfloat.Domain.Extended if infinities else gfloat.Domain.Finite,
        has_nz=negative_zero,
        num_high_nans=nans,
        has_subnormals=name != "f8E8M0FNU",
        is_twos_complement=False,
    )


def all_values(name):
    return gfloat.decode_ndarray(oracle(name), np.arange(1 << DEFINITIONS[name][0]))


def trial_values(name):
    """Every value, every midpoint, the midpoint past the largest, and the f64 on each side of those."""
    values = all_values(name)
    values = np.unique(abs(values[np.isfinite(values)]))
    values = np.append(values, [values[-1] + (values[-1] - values[-2]) * (2 if name == "f8E8M0FNU" else 1), 1e300])
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2])
    points = np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, 0)])
    if name == "f8E8M0FNU":
        return points[points >= values[0]]
    return np.concatenate([points, -points]) if oracle(name).is_signed else points


def assert_same(got, want):
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_every_narrow_format_is_covered():
    assert set(DEFINITIONS) == {name for name, format in FORMATS.items() if format.bits <= 16}


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("rounding", MODES)
@pytest.mark.parametrize("overflow", ["spec", "saturate"])
def test_rounding_matches_gfloat(name, rounding, overflow, backend):
    format, numerics, x = FORMATS[name], irlens.Numerics(rounding=rounding, overflow=overflow), trial_values(name)
    # gfloat refuses to overflow a format that has neither infinity nor NaN; MLIR saturates it.
    saturates = overflow == "saturate" or not format.has_nan
    with np.errstate(all="ignore"):
        want = gfloat.round_ndarray(oracle(name), x, MODES[rounding], sat=saturates)
        if name == "f8E8M0FNU" and rounding == "nearest-even":
            # With no mantissa bit to be even, gfloat looks at the exponent; MLIR and ml_dtypes round every tie up.
            is_tie = np.frexp(x)[0] == 0.75
            want[is_tie] = gfloat.round_ndarray(oracle(name), x[is_tie] * 1.01, sat=saturates)
    assert_same(irlens.quantize(x, name, numerics), want)
    device = find_backend(backend)
    with device.running():
        assert_same(device.download(device.round(device.upload(x), format, numerics)).astype(np.float64), want)


def test_e8m0_rounds_ties_as_ml_dtypes_does():
    ties = np.array([0.75, 1.5, 3, 6])
    assert_same(irlens.quantize(ties, "f8E8M0FNU"), ties.astype(ml_dtypes.float8_e8m0fnu).astype(float))


@pytest.mark.parametrize("name", DEFINITIONS)
def test_every_code_decodes_as_gfloat_says_and_survives_a_round_trip(name):
    format, codes = FORMATS[name], np.arange(1 << DEFINITIONS[name][0])
    assert_same(decode(codes, format), all_values(name))
    np.testing.assert_array_equal(encode(decode(codes, format), format), codes)
    stored = codes.astype(f"u{format.dtype.itemsize}").view(format.dtype)
    assert to_storage(from_storage(stored, format, F32), format).tobytes() == stored.tobytes()


@pytest.mark.parametrize(
    ("name", "given", "wanted"),
    [
        ("f8E4M3FN", [464, 465, np.inf, -np.inf], [448, np.nan, np.nan, np.nan]),
        ("f8E5M2", [61439, 61440, np.nan], [57344, np.inf, np.nan]),
        ("tf32", [1 + 2**-11, 1 + 2**-11 + 2**-40], [1, 1 + 2**-10]),
        ("f32", [1 + 2**-24, 2**-150, 2**-149 * 0.75], [1, 0, 2**-149]),
    ],
)
def test_edges(name, given, wanted):
    np.testing.assert_array_equal(irlens.quantize(given, name), wanted)


def test_stochastic_rounding_is_unbiased_and_seeded():
    x, numerics = np.full(40_000, 1.025), irlens.Numerics(rounding="stochastic", seed=3)
    rounded = irlens.quantize(x, "f8E4M3FN", numerics)
    assert set(rounded) == {1, 1.125}
    assert rounded.mean() == pytest.approx(1.025, abs=1e-3)
    np.testing.assert_array_equal(rounded, irlens.quantize(x, "f8E4M3FN", numerics))


def test_flushing_keeps_the_sign_and_the_smallest_normal():
    got = irlens.quantize([2**-15, -(2**-15), 2**-14], "f16", irlens.Numerics(flush_subnormals=True))
    assert_same(got, np.array([0.0, -0.0, 2**-14]))


def test_quantize_keeps_the_dtype():
    got = irlens.quantize(np.float32([0.3]), irlens.FloatFormat("e2m2", 2, 2, 1, "none"))
    assert (got.dtype, got.item()) == (np.float32, 0.25)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: irlens.quantize([1], "f8e4m3fn"), "did you mean 'f8E4M3FN'"),
        (lambda: irlens.quantize([1j], "f16"), "real numbers"),
        (lambda: irlens.Numerics(accumulate="narow"), "did you mean 'narrow'"),
        (lambda: irlens.Numerics(order=0), "at least 1"),
        (lambda: irlens.FloatFormat("f80", 15, 63, 16383), "f64 cannot"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(irlens.Error, match=message):
        mistake()
