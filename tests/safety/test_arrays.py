"""Elements of NumPy arrays, `array.array` and `memoryview` keep their types and warnings."""

import pytest

# `attempt` gives each call a code object of its own, so that each is compiled for its own types.
COMMON = """
        import array, types, warnings, zlib

        N = 2000
        copies = []

        def attempt(function, *arguments):
            copies.append(types.FunctionType(function.__code__.replace(), globals()))
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    result = repr(copies[-1](*arguments))
                except Exception as error:
                    entry = error.__traceback__.tb_next
                    result = repr((error, entry.tb_lineno, entry.tb_frame.f_locals.get("i")))
            contents = [zlib.crc32(a.tobytes()) for a in arguments if hasattr(a, "tobytes")]
            kinds = sorted({(w.category.__name__, str(w.message), w.lineno) for w in caught})
            print(result[:300], zlib.crc32(result.encode()), contents, len(caught), kinds)
"""
NUMPY = f"""{COMMON}
        import numpy as np

        INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()
        DTYPES = [*INTEGERS, "float16", "float32", "float64", "complex128", "bool", ">i4", ">f8"]

        def ramp(dtype):
            return (np.arange(N) % 100).astype(dtype)
"""


def check(lab, source):
    return lab.script(source, native=["hot"], OPENBLAS_NUM_THREADS="1")


def test_numpy_scalars_keep_their_types(lab):
    source = """
        def hot(a):
            total, best = 0, 0.0
            for i in range(len(a)):
                x = a[i]
                total += x
                mixed = x + 1, x * 0.1, x / 3, x + a[i - 1], x > 50, x == i, abs(x), x + True
                best = max(best, x.real)
            return total, best, x, mixed, isinstance(x, (int, float)), type(x)

        def iterate(a):
            total = 0.5
            for x in a:
                total = total * 0.5 + x
            return total, x

        for dtype in DTYPES:
            attempt(hot, ramp(dtype))
            attempt(iterate, ramp(dtype))
    """
    output = check(lab, NUMPY + source)
    assert "np.float32(" in output
    assert "np.True_" in output


def test_numpy_mixes_element_types_by_its_own_rules(lab):
    source = """
        def hot(a, b):
            for i in range(N):
                x, y = a[i], b[-i]
                results = x + y, x - y, x * y, x / (y + 1), x // (y + 1), x % (y + 1), x < y
            return results, int(x), float(y), [10, 20][a[0]]

        for left, right in [
            ("int64", "uint64"), ("int8", "uint8"), ("int32", "float32"), ("uint8", "float32"),
            ("int64", "float64"), ("int16", "int64"), ("uint32", "int32"),
        ]:
            attempt(hot, ramp(left), ramp(right))
    """
    assert "np.int16(" in check(lab, NUMPY + source)


def test_numpy_integers_wrap_and_warn(lab):
    source = """
        def hot(a):
            for i in range(N):
                x = a[i]
                last = x + 1, x - 1, x * 2, x // a[i - 1], x % a[i - 1], x << 1, x >> 70, ~x, abs(x)
                if i > N - 9:
                    print(last)

        def too_big(a):
            for i in range(N):
                last = a[i] + (1 if i < N - 1 else 2**64)

        for dtype in INTEGERS:
            a, limits = np.ones(N, dtype), np.iinfo(dtype)
            a[-6:] = 0, limits.max, 0, -1 if limits.min else 1, limits.min, 3
            attempt(hot, a)
            attempt(too_big, a)
            with np.errstate(all="raise"):
                attempt(hot, a)
    """
    output = check(lab, NUMPY + source)
    assert "overflow encountered in scalar add" in output
    assert "FloatingPointError" in output
    assert "OverflowError" in output


@pytest.mark.parametrize("mode", ["warn", "raise", "ignore"])
@pytest.mark.parametrize(
    "value",
    [
        "a[i] * a[i] - a[i] + 1.0 / a[i]",
        "1.0 / (a[i] + a[i] + 1.0) + 0.3 * a[i]",
        "1.0 if (a[i] + a[i]) * 0.3 > 0 else 2.0",
    ],
)
def test_numpy_floats_follow_errstate(lab, mode, value):
    source = f"""
        def hot(a, out):
            for i in range(N):
                out[i] = {value}
            return out[-1]

        np.seterr(all={mode!r})
        for dtype in ("float32", "float64"):
            limits = np.finfo(dtype)
            for special in (0.0, np.inf, np.nan, limits.max, limits.tiny):
                a = np.full(N, 1.1, dtype)
                a[-1] = special
                attempt(hot, a, np.zeros(N, dtype))
    """
    output = check(lab, NUMPY + source)
    assert ("underflow encountered" in output) == (mode != "ignore")


def test_numpy_stores_convert_or_refuse(lab):
    source = """
        def hot(a, values):
            for i in range(N):
                a[i] = values[i]
            return a[-1]

        for dtype in ("uint8", "int32", "int64", "uint64", "float32", "float64", "bool"):
            for usual, last in [
                (7, -1), (7, 2**31), (7, 2**63), (7, True), (7.9, -7.9), (7.9, 1e300),
                (7.9, float("nan")), (np.int64(7), np.int64(-(2**40))), (7, None),
            ]:
                attempt(hot, np.zeros(N, dtype), [usual] * (N - 1) + [last])
    """
    output = check(lab, NUMPY + source)
    assert "out of bounds for uint8" in output
    assert "cannot convert float NaN to integer" in output


def test_numpy_strides_overlap_and_bounds(lab):
    source = """
        def hot(a, b):
            for i in range(-len(a) + 1, len(a)):
                a[i] = b[i - 1] * 0.5 + a[i]
            return a[len(a) - 1]

        def grid(a):
            total = 0.0
            for i in range(a.shape[0]):
                for j in range(a.shape[1]):
                    a[i, j] += a[i - 1][j] + a[-1, -j]
                    total += a[i, j] % 5
            return total

        def beyond(a, step):
            for i in range(0, 10 * N * step, step):
                a[i, 1] = a[i, 0]

        class Logged(np.ndarray):
            def __getitem__(self, index):
                return 42.0

        base = np.arange(4.0 * N)
        unaligned = np.zeros(8 * N + 1, "uint8")[1:].view("float64")
        field = np.ones(N, [("tag", "u1"), ("value", "f8")])["value"]
        for a, b in [
            (base[::2], base[1::2]), (base[::-1], base), (base[1:], base[:-1]), (base, base),
            (unaligned, base[:N]), (field, np.broadcast_to(2.0, N)), (base, base.view("int64")),
            (base, base.view(Logged)), (np.ma.masked_less(base[:N], 0), base[:N]),
        ]:
            attempt(hot, a, b)
        square = np.arange(6400.0).reshape(80, 80)
        for view in (square, square.T, square[::-1, 1::2], np.asfortranarray(square, "float32")):
            attempt(grid, view)
        attempt(beyond, base.reshape(-1, 2), 1)
        attempt(beyond, base.reshape(-1, 2), -1)
    """
    assert "index -4001 is out of bounds" in check(lab, NUMPY + source)


def test_numpy_array_changes_during_the_loop(lab):
    source = """
        def hot(a, change):
            total = 0
            for i in range(N):
                a[i] += 1
                total += a[i]
                if i == N - 300:
                    change(a)
            return total, a.shape

        for change in [
            lambda a: a.resize(100 * N, refcheck=False),
            lambda a: a.resize(N - 200, refcheck=False),
            lambda a: a.resize((N // 2, 2), refcheck=False),
            lambda a: a.setflags(write=False),
            lambda a: a.__setstate__(np.ones(N, "float32").__reduce__()[2]),
            lambda a: a.fill(2**62),
        ]:
            attempt(hot, ramp("int64"), change)
    """
    output = check(lab, NUMPY + source)
    assert "read-only" in output
    assert "IndexError" in output


def test_array_and_memoryview_elements_check_their_range(lab):
    source = """
        def hot(a, values):
            for i in range(N):
                a[i] = values[i]
                last = a[i] + a[-1]
            return last

        for code in "bBhHiIqQfd":
            bits = 8 * array.array(code).itemsize
            for last in (-1, 2 ** (bits - 1), 2**bits - 1, 2**bits, 0.1, 1e300):
                values = [5] * (N - 1) + [last]
                attempt(hot, array.array(code, [0] * N), values)
                attempt(hot, memoryview(array.array(code, [0] * 2 * N))[::-2], values)
    """
    output = check(lab, COMMON + source)
    assert "OverflowError" in output
    assert "memoryview: invalid value" in output
    assert "36893488147419103230" in output


def test_buffers_are_resized_or_released_during_the_loop(lab):
    source = """
        def hot(box, change):
            a, total = box[0], 0
            for i in range(N):
                a[i] = i & 127
                total += a[i - 1] + len(a)
                if i == N - 300:
                    change(a)
            return total

        def iterate(box, change):
            i = 0
            for x in box[0]:
                i += 1 + x
                if i == N - 300:
                    change(box[0])
            return i

        def grow(a):
            a.extend([1] * 50 * N)

        def cut(a):
            del a[N - 200 :]

        def cut_front(a):
            del a[:100]

        for loop in (hot, iterate):
            for make in (lambda: bytearray(N), lambda: array.array("q", [0] * N)):
                for change in (grow, cut, cut_front, lambda a: a.clear()):
                    attempt(loop, [make()], change)
            attempt(loop, [memoryview(bytearray(N))], memoryview.release)
            attempt(loop, [memoryview(bytearray(N))], lambda view: view.obj.append(1))
            attempt(loop, [memoryview(bytes(N))], len)
    """
    output = check(lab, COMMON + source)
    assert "released memoryview" in output
    assert "BufferError" in output
    assert "read-only" in output
