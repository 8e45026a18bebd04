"""Arrays in and out."""

import ctypes
import gc
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
import tandem
from numpy.testing import assert_array_equal
from PIL import Image

DTYPES = ["f4", "f2", "f8", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
COUNTING = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_comes_back(device, dtype):
    array = COUNTING.astype(dtype)
    tensor = tandem.asarray(array, device=device)
    for result in np.asarray(tensor), np.from_dlpack(tensor), pickle.loads(pickle.dumps(tensor)):
        assert_array_equal(np.asarray(result), array, strict=True)


def test_the_cpu_shares_memory_both_ways():
    array = COUNTING.copy()
    tensor = tandem.asarray(array)
    assert np.shares_memory(np.asarray(tensor), array)
    assert np.shares_memory(np.from_dlpack(tensor), array)
    assert not np.shares_memory(np.array(tensor), array)
    assert not np.shares_memory(np.from_dlpack(tensor, copy=True), array)


def test_memory_lives_exactly_as_long_as_its_views():
    array = COUNTING.copy()
    watch = weakref.ref(array)
    view = np.asarray(tandem.reshape(array, [-1]))
    del array
    gc.collect()
    assert watch() is not None
    assert view[23] == 23
    del view
    assert watch() is None


def test_a_read_only_array_is_shared_and_stays_read_only():
    array = np.frombuffer(COUNTING.tobytes(), np.float32)
    view = np.asarray(tandem.asarray(array))
    assert np.shares_memory(view, array)
    assert not view.flags.writeable


@pytest.mark.parametrize(
    "array",
    [
        COUNTING.T,
        COUNTING[::-1, ::2],
        np.broadcast_to(COUNTING[0, 0], (5, 4)),
        COUNTING.astype(">f4"),
        np.frombuffer(b"\0" + COUNTING.tobytes(), np.float32, offset=1),
        np.rec.fromarrays([np.zeros(3, "u1"), np.arange(3, dtype="f4")])["f1"],
        COUNTING[:0],
        np.array(2.5, np.float32),
        np.float32(2.5),
        [[1.0, 2.0]],
    ],
)
def test_awkward_arrays_work(array):
    result = np.asarray(tandem.negative(array))
    assert result.shape == np.shape(array)
    assert_array_equal(result, -np.asarray(array))


def test_bf16_comes_from_ml_dtypes_and_goes_to_numpy_as_f32():
    tensor = tandem.asarray(COUNTING.astype(ml_dtypes.bfloat16))
    assert tensor.dtype == "bf16"
    assert_array_equal(tensor.numpy(), COUNTING, strict=True)


def test_a_copy_that_is_forbidden_is_refused(opencl):
    tensor = tandem.asarray(COUNTING, device=opencl)
    with pytest.raises(ValueError, match="has to be copied"):
        np.asarray(tensor, copy=False)
    with pytest.raises(BufferError, match="has to be copied"):
        tensor.__dlpack__(copy=False)


@pytest.mark.parametrize(
    ("values", "message"),
    [(COUNTING.astype("c8"), "complex64"), ("text", "<U4"), (object(), "not an array")],
)
def test_what_is_not_an_array_of_numbers_is_named(values, message):
    with pytest.raises(TypeError, match=message):
        tandem.asarray(values)


@pytest.mark.parametrize("dtype", ["i8", np.int8, "int8", np.dtype("i1")])
def test_types_have_several_names(dtype):
    assert tandem.asarray([1.5], dtype).dtype == "i8"


@pytest.mark.parametrize(
    "index",
    [1, -1, np.s_[:, 1], np.s_[..., ::-2], np.s_[None, 1, 5:, None], np.s_[0, -9::-1], (1, 2, 3)],
)
def test_indices_mean_what_numpys_do(index):
    assert_array_equal(tandem.asarray(COUNTING)[index].numpy(), COUNTING[index], strict=True)


def test_a_tensor_acts_as_a_sequence_and_a_number():
    tensor = tandem.asarray([1, 2, 3])
    assert [int(item) for item in tensor] == tensor.tolist() == [1, 2, 3]
    assert (len(tensor), tensor.shape, bool(tensor[0] == 1)) == (3, (3,), True)
    assert repr(tensor) == "Tensor([1, 2, 3], dtype='i64', device='cpu')"
    with pytest.raises(ValueError, match="ambiguous"):
        bool(tensor)
    with pytest.raises(IndexError, match=r"tandem\.take"):
        tensor[[0, 1]]


def test_numpy_takes_a_tensors_dtype():
    for name in "uint8", "int8", "float16", "bool", "uint64":
        dtype = tandem.asarray(np.zeros(1, name)).dtype
        assert np.zeros(1, dtype).dtype.name == name
        assert dtype == np.dtype(name)
        assert dtype not in (None, "f32", "abacus", np.complex64)
    assert (str(tandem.DType.u8), tandem.DType(np.uint8)) == ("u8", "u8")
    with pytest.raises(TypeError, match="'i4' is not a type's name"):
        tandem.asarray([1], "i4")


def test_an_array_of_one_element_is_a_number_of_its_type():
    assert tandem.clip([0.0, 1.0], np.array(0.25), tandem.asarray(0.75)).tolist() == [0.25, 0.75]
    assert tandem.full([1], np.array(2**62 + 1), "i64").item() == 2**62 + 1


def test_a_mask_from_pillow_whose_true_bytes_are_255(device):
    mask = np.array(Image.fromarray(np.uint8([[0, 255, 255]])).convert("1"))
    assert tandem.cast(tandem.asarray(mask, device=device), "i32").tolist() == [[0, 1, 1]]
    tandem.Model.trace(lambda x: ~x, mask).compile(device).run_into(mask.copy(), mask)
    assert mask.tolist() == [[True, False, False]]


def test_a_tensor_that_pytorch_has_negated_lazily(device):
    torch = pytest.importorskip("torch")
    negated = torch.tensor([1 + 2j]).conj().imag
    assert tandem.asarray(negated, device=device).tolist() == [-2]
    with pytest.raises(tandem.InvalidArgumentError, match="an output must be"):
        tandem.Model.trace(tandem.abs, negated).compile(device).run_into(negated, negated)


@pytest.mark.parametrize("copy", [None, True])
def test_dlpack_says_whether_it_has_copied(device, copy):
    tensor = tandem.asarray(np.ones(3), device=device)
    capsule = tensor.__dlpack__(max_version=(1, 0), copy=copy)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    managed = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    is_copied = ctypes.c_uint64.from_address(managed + 24).value & 2
    assert bool(is_copied) == (copy or device != "cpu")
