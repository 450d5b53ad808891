from itertools import count
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from deciban import InputError
from deciban.plugins.readers import Matlab
from tests.loading import loaded
from tests.reading import read_contents, read_table


def make_cells(*items):
    return np.fromiter(items, object)


def make_structs(*records):
    dtype = [(name, object) for name in records[0]]
    array = np.empty(len(records), dtype)
    for index, record in enumerate(records):
        array[index] = tuple(record.values())
    return array


def write_version_73(path, variables):
    """MATLAB's HDF5 layout: reversed axes, UTF-16 characters, and references for cells."""
    h5py = pytest.importorskip("h5py")
    numbers = count()

    def write(group, name, value, matlab_class="cell"):
        if isinstance(value, dict) or np.asarray(value).dtype.names:
            node, matlab_class = group.create_group(name), "struct"
            for field in value if isinstance(value, dict) else value.dtype.names:
                write(node, field, value[field], "cell" if isinstance(value, dict) else None)
        elif isinstance(value, str):
            node = group.create_dataset(name, data=np.array([[ord(c)] for c in value], np.uint16))
            matlab_class = "char"
        elif not np.size(value):
            node, matlab_class = group.create_dataset(name, data=np.zeros(2, np.uint64)), "double"
            node.attrs["MATLAB_empty"] = np.uint8(1)
        elif (array := np.atleast_2d(value).T).dtype == object:
            references = [write(file["#refs#"], str(next(numbers)), v).ref for v in array.flat]
            data = np.array(references, h5py.ref_dtype).reshape(array.shape)
            node = group.create_dataset(name, data=data)
        else:
            node = group.create_dataset(name, data=array.astype(float), compression="gzip")
            matlab_class = "double"
        if matlab_class:
            node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_group("#refs#")
        for name, value in variables.items():
            write(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.fixture(params=[scipy.io.savemat, write_version_73], ids=["v7", "v7.3"])
def save(request, tmp_path):
    def save_variables(**variables):
        request.param(tmp_path / "a.mat", variables)
        return tmp_path / "a.mat"

    return save_variables


def test_flat_variables_give_columns_and_constants(save):
    matrix = np.array([[1, 7], [0, 8], [1, 9]])
    keys = make_cells("f", np.empty(0), "j")
    path = save(subject="Zoë", rt=[0.5, np.nan, 0.7], key=keys, m=matrix, setup={"hz": 60})
    assert read_table(path).select("subject", "rt", "key", "m_2", "setup.hz").rows() == [
        ("Zoë", 0.5, "f", 7, 60),
        ("Zoë", None, None, 8, 60),
        ("Zoë", 0.7, "j", 9, 60),
    ]


def test_cell_matrix_gives_numbered_columns(save):
    cells = make_cells("f", 0.5, "j", 0.6, "f", 0.7).reshape(3, 2)
    assert read_table(save(log=cells)).rows() == [("f", 0.5), ("j", 0.6), ("f", 0.7)]


@pytest.mark.parametrize("make_array", [make_structs, make_cells])
def test_blocks_of_unequal_length_are_joined_with_their_constants(save, make_array):
    blocks = make_array(
        {"contrast": 0.1, "rt": np.arange(5.0), "key": make_cells(*"fjfjf")},
        {"contrast": 0.2, "rt": np.arange(5.0, 11), "key": make_cells(*"jjjjjj")},
    )
    table = read_table(save(blocks=blocks, levels=[0.1, 0.2]))
    assert table["blocks.rt"].to_list() == list(range(11))
    assert table["blocks.contrast"].to_list() == [0.1] * 5 + [0.2] * 6
    assert "".join(table["blocks.key"]) == "fjfjfjjjjjj"


def test_blocks_of_trial_structs_are_joined(save):
    def make_block(first):
        return {"trial": make_structs(*({"rt": first + i, "ok": i % 2} for i in range(6)))}

    table = read_table(save(block=make_structs(make_block(0), make_block(6))))
    assert table["rt"].to_list() == list(range(12))


def test_cells_of_matrices_are_joined_by_row(save):
    matrix = np.arange(36).reshape(12, 3)
    table = read_table(save(results=make_cells(matrix[:6], matrix[6:])))
    assert np.array_equal(table.select("results_1", "results_2", "results_3"), matrix)


def test_struct_array_that_may_hold_people_asks_before_pooling(save):
    people = [{"rt": np.linspace(0.4, top, 6), "correct": np.arange(6) % 2} for top in (0.8, 0.9)]
    with pytest.raises(InputError, match="subject=sequence_id"):
        loaded(save(data=make_structs(*people)), task="choice-rt")


def test_trials_that_hold_vectors_stay_single_rows(save):
    trials = [{"rt": i, "gaze_x": np.ones(30), "gaze_y": np.ones(30)} for i in range(25)]
    path = save(trials=make_structs(*trials))
    contents = read_contents(path)
    assert contents.table["rt"].to_list() == list(range(25))
    assert "--sheet gaze_x" in contents.notes[0]
    assert read_table(path, sheet="gaze_x").height == 750


def test_cells_of_vectors_beside_a_response_vector_stay_single_rows(save):
    noise = make_cells(*np.ones((25, 8)))
    assert read_table(save(noise=noise, signal=noise, response=np.ones(25))).shape == (25, 3)


@pytest.mark.parametrize("options", [{"column": "rt=data_2 / 1000"}, {"sheet": "data"}])
def test_workspace_takes_rows_from_named_variable(save, options):
    path = save(data=np.ones((60, 3)), gamma=np.ones(256), inverse=np.ones(256), grey=np.ones(3))
    assert read_table(path, **options).height == 60
    assert "left out: data (60 x 3)" in read_contents(path).notes[0]


def test_matrix_with_trials_in_columns_is_transposed(save):
    table = read_table(save(noise=np.ones((64, 30)), response=np.ones(30), stimulus=np.ones(30)))
    assert table.shape == (30, 66)


def test_variable_over_unpacked_limit_raises(tmp_path, monkeypatch):
    write_version_73(tmp_path / "a.mat", {"rt": np.zeros(100_000)})
    monkeypatch.setattr(Matlab, "max_bytes", 100_000)
    with pytest.raises(InputError, match="unpacks beyond"):
        read_table(tmp_path / "a.mat")


def test_hdf5_file_written_by_matlab_gives_its_vector():
    pytest.importorskip("h5py")
    path = Path(scipy.io.matlab.__file__).parent / "tests/data/testhdf5_7.4_GLNX86.mat"
    if not path.exists():
        pytest.skip("needs SciPy's test data")
    assert read_table(path)["testdouble"].to_list() == pytest.approx(np.pi / 4 * np.arange(9))
