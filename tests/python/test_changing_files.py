"""Whatever happens to a model's files, it gives its own results or a clear error."""

import os
import pickle
import resource
import shutil

import numpy as np
import onnx
import pytest
import tandem
from graphs import i64, model_of, normal
from numpy.testing import assert_allclose

IDS = i64([0, 700, -1])


def save(folder, seed, external):
    """Gives its result, and the file that has its weights."""
    table, weights = normal(4096, 256, seed=seed), normal(256, 64, seed=seed + 1)
    body = "rows = Gather(table, ids) y = MatMul(rows, w)"
    model = model_of(body, {"ids": IDS}, weights={"table": table, "w": weights})
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=external, location="m.data")
    return table[IDS] @ weights, folder / ("m.data" if external else "m.onnx")


def overwrite(file, other):
    """It keeps its size and its time, too."""
    before = file.stat()
    shutil.copyfile(other, file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "overwritten": (overwrite, False),
    "cut short": (lambda file, _: os.truncate(file, 100), False),
    "deleted": (lambda file, _: file.unlink(), True),
    "replaced": (lambda file, other: other.replace(file), True),
    "touched": (lambda file, _: file.touch(), True),
}


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("name", CHANGES)
def test_a_file_changes(device, tmp_path, name, external):
    change, harmless = CHANGES[name]
    expected, file = save(tmp_path / "a", 0, external)
    _, other = save(tmp_path / "b", 2, external)
    unused = tandem.Model.load(tmp_path / "a/m.onnx")
    plan = tandem.Model.load(tmp_path / "a/m.onnx").compile(device)
    plan.run(IDS)
    change(file, other)

    assert_allclose(plan.run(IDS)[0], expected, atol=1e-4)
    for model in (lambda: unused, lambda: pickle.loads(pickle.dumps(unused))):
        if harmless:
            assert_allclose(model().compile(device).run(IDS)[0], expected, atol=1e-4)
        else:
            with pytest.raises(tandem.FileError, match=f"{file.name}: the file has changed"):
                model().compile(device)


def test_rows_of_a_table_are_never_read_from_another_model(tmp_path):
    _, file = save(tmp_path / "a", 0, True)
    plan = tandem.Model.load(tmp_path / "a/m.onnx").compile("cpu")
    plan.run(IDS)
    overwrite(file, save(tmp_path / "b", 2, True)[1])
    with pytest.raises(tandem.FileError, match="the file has changed"):
        plan.run(IDS + 300)


def test_many_models_do_not_use_up_the_descriptors(tmp_path):
    expected, file = save(tmp_path / "a", 0, False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 20, limits[1]))
    try:
        models = [tandem.Model.load(file) for _ in range(40)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert np.allclose(models[-1].compile("cpu").run(IDS)[0], expected, atol=1e-4)
