import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.labels import get_class_indices, get_training_labels
from hebbit.host.data.loader import read_data
from hebbit.host.data.readers import delimited, table_body
from hebbit.host.data.text import lines as line_reader
from hebbit.host.tasks.classification import format_labels
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Signature

CLEAN = "width,mass,label\n1.5,1200,oak tree\n2.25,980,elm\n-3,15,elm\n"
X, Y = [[1.5, 1200], [2.25, 980], [-3, 15]], ["oak tree", "elm", "elm"]
SIGNATURE = Signature(input_type="float32", input_shape=(2,), features=("width", "mass"), labels=("elm", "oak tree"))
BODY = CLEAN.partition("\n")[2]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", labelled=True, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_data(path, None, LoadOptions(labelled=labelled, **options))

    return read


def make_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def make_npz(**named):
    stream = io.BytesIO()
    np.savez_compressed(stream, **named)
    return stream.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": 'width  mass label\n 1.5 1200 "oak tree"\n2.25  980 elm\n  -3   15 elm\n',
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'width,mass,label\n"1,5",1200,oak tree\n"2,25",980,elm\n-3,15,elm\n',
    "all quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "no-break space": CLEAN.replace("oak tree", "oak\xa0tree"),
    "title": "Trees, measured in May\n\n" + CLEAN,
    "padded title": "Trees,,\n,,\n" + CLEAN,
    "export details": "Exported by,Ann\nRows,3\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200,0"),
    "thousands spaces": CLEAN.replace("1200", "1\xa0200"),
    "thousands apostrophes": CLEAN.replace("1200", "1'200"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "full-width digits": CLEAN.replace("1.5", "\uff11\uff0e\uff15"),
    "units row": CLEAN.replace("label\n", "label\ncm,g,\n"),
    "margin": "".join(",," + line for line in CLEAN.splitlines(keepends=True)),
    "gap": CLEAN.replace(",", ",,"),
    "margin and no header": "".join(",," + line for line in BODY.splitlines(keepends=True)),
    "index saved twice": ",Unnamed: 0,width,mass,label\n0,4,1.5,1200,oak tree\n1,2,2.25,980,elm\n2,9,-3,15,elm\n",
    "exponents": CLEAN.replace("1200", "1.2E+03"),
    "label first": "Label,width,mass\noak tree,1.5,1200\nelm,2.25,980\nelm,-3,15\n",
    "label under another name": CLEAN.replace("label", "species"),
    "id column": "ID,width,mass,label\nA7,1.5,1200,oak tree\nB2,2.25,980,elm\nC1,-3,15,elm\n",
    "index from pandas": ",width,mass,label\n0,1.5,1200,oak tree\n1,2.25,980,elm\n2,-3,15,elm\n",
    "no header": BODY,
    "title and no header": "Trees\n" + BODY,
}
EVALUATION_VARIANTS = {
    "other order and case": "MASS,label,Width\n1200,oak tree,1.5\n980,elm,2.25\n15,elm,-3\n",
    "extra column": CLEAN.replace("\n", ",seen\n"),
}


@pytest.mark.parametrize("kind", ["CR", "CRLF", "tabs", "decimal commas", "stray spaces", "empty rows", "id column"])
def test_rows_after_first_batch_match_clean_file(read, kind):
    header, *rows = VARIANTS[kind].splitlines(keepends=True)
    data = read(header + "".join(rows) * 4000)
    assert (data.x.tolist(), get_training_labels(data).tolist()) == (X * 4000, Y * 4000)


def test_label_with_comma_is_unchanged_by_decimal_commas(read):
    data = read("a;label\n" + "0,5;oak, red\n" * 300)
    assert (set(data.x.flat), set(data.y)) == ({0.5}, {"oak, red"})


@pytest.mark.parametrize("kind", VARIANTS)
def test_training_file_variant_matches_clean_file(read, kind):
    data = read(VARIANTS[kind])
    assert (data.x.tolist(), get_training_labels(data).tolist()) == (X, Y)
    assert data.features == (() if "no header" in kind else ("width", "mass"))


@pytest.mark.parametrize("kind", VARIANTS | EVALUATION_VARIANTS)
def test_evaluation_file_variant_matches_clean_file(read, kind):
    data = read((VARIANTS | EVALUATION_VARIANTS)[kind], signature=SIGNATURE)
    assert (data.x.tolist(), get_class_indices(data, SIGNATURE.labels).tolist()) == (X, [1, 0, 0])


@pytest.mark.parametrize("text", ["mass,width\n7,8\n", "8,7\n", "8;7", "width,mass,label\n8,7,\n", "8,7,elm\n"])
def test_prediction_file_needs_no_labels(read, text):
    assert read(text, labelled=False, signature=SIGNATURE).x.tolist() == [[8, 7]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("width,mass,label\n", "holds no samples"),
        (CLEAN.replace("980", ""), "row 3, column 'mass' is empty"),
        (CLEAN.replace("980", "nan"), "row 3, column 'mass' is NaN"),
        (CLEAN.replace("980", "-inf"), "row 3, column 'mass' is infinite"),
        (CLEAN.replace("980", "9_80"), "row 3, column 'mass' is '9_80', not a number"),
        ("\nTrees\n" + CLEAN.replace("980", "n/a"), "row 5, column 'mass' is 'n/a', not a number"),
        (BODY.replace("1200", "?"), "row 1, column 2 is '?'"),
        (BODY.replace("1200,", ""), "row 1 has 2 cells"),
        (CLEAN.replace("980", "9,80"), "row 3 has 4 cells"),
        (CLEAN.replace("label\n", "label\n-,-,\n"), "row 2, column 'width' is '-'"),
        (CLEAN.replace("label\n", "label\nwide,heavy,elm\n"), "row 2, column 'width' is 'wide'"),
        (CLEAN.replace("980", "10²"), "row 3, column 'mass' is '10²'"),
        (CLEAN.replace("oak tree", "#DIV/0!"), "row 2, column 'label': the label is missing"),
        ("a,label\n1,0\n5,NA\n3,1\n", "row 3, column 'label': the label is missing"),
        ("class,a,b\n0,5,1\n1,7,0\n", "could be the column 'class' or the last one, 'b'"),
        ("400,410,kind\n1,2,0\n3,4,1\n", "may be a header"),
        ("a,label\n" + "".join(f"1,{n}.5\n" for n in range(9)), "look like measurements"),
        ("a,,label\n" + "1,,x\n" * 200 + "1,2,x\n", "row 202, column 2 is '2', but the column is empty above"),
        (CLEAN.replace("oak tree", ""), "row 2, column 'label': the label is missing"),
        (CLEAN.replace("oak tree", '"oak tree'), "quote that is not closed"),
        (CLEAN.replace("mass", "width"), "columns 1 and 2 are both named 'width'"),
        (CLEAN.replace("1200", '"1,20"'), "one decimal mark"),
        ('a,b,label\n1.125,"1,200",x\n', "one decimal mark"),
        ("a\tlabel\n1,200\tx\n980\ty\n", "row 2, column 'a' is '1,200', where ',' could mark decimals or thousands"),
        ("a;label\n1.200;x\n980;y\n", "could mark decimals or thousands"),
        ("a,colour,label\n1,red,x\n2,blue,y\n", "row 2, column 'colour' is 'red', not a number"),
        ("400,410,species\n" + "1,2,a\n3,4,b\n" * 9, "may be a header"),
        ("a,label\n" + "".join(f"1,{n}.5\n" for n in range(30)), "look like measurements"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("elm", "él").encode("latin-1"), "not UTF-8"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_table_error_names_cause(read, content, message):
    with pytest.raises(InputError) as error:
        get_training_labels(read(content))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("0 2 -5", [0, 2, -5]),
        ("1.0 2.000e+00 1", [1, 2, 1]),
        ("TRUE false true False", ["TRUE", "false", "TRUE", "false"]),
        ("a A", ["a", "A"]),
        ("007 7", ["007", "7"]),
        ("+1 -1", ["+1", "-1"]),
        ("1.5 1.50 2", ["1.5", "1.50", "2"]),
        ("zebra 10 2 None NA", ["zebra", "10", "2", "None", "NA"]),
        ("e\u0301 é", ["é", "é"]),
    ],
)
def test_labels_parse_as_integers_or_stay_verbatim(read, cells, labels):
    data = read("a,label\n" + "".join(f"5,{label}\n" for label in cells.split()))
    assert get_training_labels(data).tolist() == labels


def test_unknown_label_gets_negative_index_and_warning(read, caplog):
    assert get_class_indices(read(CLEAN.replace("oak tree", "ash")), SIGNATURE.labels).tolist() == [-1, 0, 0]
    assert "row 2, column 'label': the model has no label 'ash'" in caplog.text
    with pytest.raises(InputError, match="nor any other"):
        get_class_indices(read(CLEAN), (1, 2))


def test_columns_are_chosen_by_name_or_number(read):
    data = read("kind,note,a,b\nx,hello,1,2\ny,there,3,4\n", label="KIND", ignore=("2",))
    assert (data.features, data.x.tolist(), data.y.tolist()) == (("a", "b"), [[1, 2], [3, 4]], ["x", "y"])
    with pytest.raises(InputError, match="no column 'sort'"):
        read(CLEAN, label="sort")


def test_headerless_file_uses_training_layout(read):
    columns = read(VARIANTS["label first"]).columns
    data = read("elm,1,2\n", signature=SIGNATURE, columns=columns)
    assert (data.x.tolist(), data.y.tolist()) == ([[1, 2]], ["elm"])
    with pytest.raises(InputError, match="could be the label or one that training left out"):
        read("9,1,2\n", labelled=False, signature=SIGNATURE, columns=read(VARIANTS["id column"]).columns)


@pytest.mark.parametrize(("name", "first", "step"), [("row", 1, 1), ("sample_id", 500, 7)])
def test_row_number_column_is_dropped(read, caplog, name, first, step):
    data = read(f"{name},sensor_id,label\n" + "".join(f"{first + n * step},{n % 3},a\n" for n in range(30)))
    assert (data.features, data.columns.features, data.x[:4].tolist()) == (("sensor_id",), (1,), [[0], [1], [2], [0]])
    assert f"leaving out column '{name}'" in caplog.text


@pytest.mark.parametrize("header", ["400,410,420,label", "0,1,2,3"])
def test_columns_may_be_named_by_numbers(read, header):
    assert read(f"{header}\n5,6,7,1\n8,9,9,0\n").x.tolist() == [[5, 6, 7], [8, 9, 9]]


@pytest.mark.parametrize("quote", ["", '"'])
def test_long_file_keeps_exact_values_and_row_numbers(read, quote):
    x = np.random.default_rng(0).normal(size=(12_000, 2))
    lines = [f"{a!r},{b!r},{quote}c{n % 3}{quote}\n" for n, (a, b) in enumerate(x.tolist())]
    lines.insert(5000, "\n")
    data = read("a,b,label\n" + "".join(lines))
    assert np.array_equal(data.x, x) and data.y.tolist() == [f"c{n % 3}" for n in range(len(x))]
    assert data.rows[[0, 4999, 5000, -1]].tolist() == [2, 5001, 5003, 12_002]
    for row, message in [
        ("1,x,c", "column 'b' is 'x'"),
        ("1,inf,c1", "column 'b' is infinite"),
        ("1,1_0,c", "column 'b' is '1_0'"),
        ("1,2,c,4", "has 4 cells"),
    ]:
        with pytest.raises(InputError, match=f"row 12003,? {message}"):
            read("a,b,label\n" + "".join(lines) + row)
    with pytest.raises(InputError, match="one decimal mark"):
        read("a,b,label\n" + "1,2,c\n" * 9000 + "1.5,2,c\n" + "1,2,c\n" * 20_000 + '"1,5",2,c\n')


def test_npz_split_is_train_for_training_and_test_otherwise(read):
    content = make_npz(x_train=np.zeros((3, 1, 2)), y_train=np.eye(3), x_test=np.ones((1, 1, 2)), y_test=[["elm"]])
    assert get_training_labels(read(content, "d.NPZ")).tolist() == [0, 1, 2]
    evaluation = read(content, "d.npz", signature=SIGNATURE)
    assert (evaluation.x.tolist(), evaluation.y.tolist()) == ([[[1, 1]]], ["elm"])


def test_matrix_is_a_table_without_a_header(read):
    content = make_npy(np.array([[1.5, 2, 0], [3, 4, 1]]))
    assert get_training_labels(read(content, "d.npy")).tolist() == [0, 1]
    assert read(content, "d.npy").x.tolist() == [[1.5, 2], [3, 4]]
    assert read(content, "d.npy", labelled=False).x.shape == (2, 3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.npy", make_npy(np.ones((9, 3)))[:-1], "truncated"),
        ("d.npy", CLEAN, "not a .npy file"),
        ("d.npy", make_npy(np.array([[{}, 1]])), "Python objects"),
        ("d.npy", make_npy(np.ones(4)), "a row for each sample"),
        ("d.npy", make_npy(np.ones((4, 2, 2))), "has no labels"),
        ("d.npz", make_npz(x=np.ones((9, 3)), y=np.ones(9))[:-30], "truncated"),
        ("d.npz", make_npz(x=np.ones((9, 3)), y=np.ones(8)), "9 samples, but the labels"),
        ("d.npz", make_npz(a=np.ones(1), b=np.ones(1)), "holds a, b: this command needs x_train and y_train"),
    ],
    ids=range(8),
)
def test_invalid_array_file_error_names_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_oversized_array_is_rejected_from_header(read):
    member, archive = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 100)})
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("x.npy", member.getvalue())
    with pytest.raises(InputError, match="the limit is 2 GiB"):
        read(archive.getvalue(), "d.npz", labelled=False)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(delimited, "MAX_DATA_BYTES"), (line_reader, "MAX_LINE_LENGTH"), (table_body, "MAX_DATA_BYTES")],
)
def test_oversized_text_is_rejected(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 16)
    with pytest.raises(InputError, match="limit"):
        read(CLEAN)


def test_numerically_equal_labels_log_warning(read, caplog):
    assert get_training_labels(read("a,label\n5,01\n6,1\n")).tolist() == ["01", "1"]
    assert "row 3, column 'label': '1' and '01' are kept as two classes" in caplog.text


@pytest.mark.parametrize(
    ("known", "cells", "indices"),
    [
        (("007", "010"), "10 7.0", [1, 0]),
        (("01", "1"), "1 01 1.0", [1, 0, -1]),
        ((1, 2), "02 1.0", [1, 0]),
        (("False", "True"), "TRUE false", [1, 0]),
        (("a", "b"), "b A", [1, -1]),
    ],
)
def test_labels_reformatted_by_spreadsheet_match_by_value(read, known, cells, indices):
    data = read("a,label\n" + "".join(f"5,{label}\n" for label in cells.split()))
    assert get_class_indices(data, known).tolist() == indices


def test_boolean_cells_parse_as_features(read):
    assert read("a,b,label\nTrue,2,x\nFALSE,3,y\n").x.tolist() == [[1, 2], [0, 3]]


def test_fractional_id_column_is_kept_and_shuffled_ids_are_dropped(read):
    assert read("Id,Iq,label\n0.5,2,x\n1.25,3,y\n").features == ("Id", "Iq")
    rows = "".join(f"{n * 7 % 30},{n % 4},x\n" for n in range(30))
    assert read("specimen,a,label\n" + rows).features == ("a",)


def test_pandas_default_header_of_narrow_table_is_skipped(read):
    assert read("0,1,2\n0.5,6,1\n1.5,9,0\n").x.tolist() == [[0.5, 6], [1.5, 9]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,1.5,1200\n2,2.25,980\n", "column 3 does not hold its labels"),
        ("1.5\n2.25\n", "takes 2 features, but .* has 1"),
        ("1,2,3,4\n5,6,7,8\n", "takes 2 features, but .* has 4"),
        (",1200,1\n", "row 1, column 1 is empty"),
        ("width,label\n1.5,0\n", "no column 'mass'"),
    ],
)
def test_prediction_file_with_wrong_column_count_is_rejected(read, text, message):
    signature = replace(SIGNATURE, labels=(0, 1))
    for columns in (None, read(CLEAN).columns):
        with pytest.raises(InputError, match=message):
            read(text, labelled=False, signature=signature, columns=columns)


def test_several_label_columns_are_read_as_numbers(read):
    data = read("b;width;a;mass\n" + "0,5;1;7;2\n" * 300, numeric=True, label="A, b")
    assert (data.features, data.targets) == (("width", "mass"), ("a", "b"))
    assert (data.x.tolist(), data.y.tolist()) == ([[1, 2]] * 300, [[7, 0.5]] * 300)
    evaluation = {"signature": replace(SIGNATURE, labels=()), "columns": data.columns}
    for text in ("mass,a,b,width\n2,7,0.5,1\n", "0.5,1,7,2\n"):
        assert (read(text, **evaluation).x.tolist(), read(text, **evaluation).y.tolist()) == ([[1, 2]], [[7, 0.5]])
    for text in ("width,mass,a,b\n1,2,,\n", "1,2\n", "0.5,1,7,2\n"):
        assert read(text, labelled=False, **evaluation).x.tolist() == [[1, 2]]
    with pytest.raises(InputError, match="needs the columns 'a', 'b'"):
        read("width,mass,a\n1,2,7\n", **evaluation)
    with pytest.raises(InputError, match="row 2, column 'label' is 'oak tree', not a number"):
        read(CLEAN, numeric=True)


def test_array_targets_have_one_column_per_target(read):
    assert read(make_npz(x=np.ones((2, 3)), y=[1, 2]), "d.npz", numeric=True).y.tolist() == [[1], [2]]
    assert read(make_npy(np.array([[1, 2, 3]])), "d.npy", numeric=True, label="3,1").y.tolist() == [[3, 1]]
    with pytest.raises(InputError, match="sample 2: target 1 is nan"):
        read(make_npz(x=np.ones((2, 3)), y=[1, np.nan]), "d.npz", numeric=True)


def test_extra_first_column_is_rejected_for_unnamed_features(read):
    with pytest.raises(InputError, match="column 3 does not hold its labels"):
        read("serial,a,b\n1,5,60\n", labelled=False, signature=replace(SIGNATURE, features=()))


def test_unknown_label_is_one_class_in_either_unicode_form(read):
    data = read("a,label\n1,caf\u00e9\n2,cafe\u0301\n")
    assert format_labels(data, [0, 1]) == ["caf\u00e9"] * 2
