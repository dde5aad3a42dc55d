"""Reading a dataset, fitting it, and the `wenda predict` command."""

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.command import run_wenda_json
from wenda.commands.prediction import app
from wenda_calibration.ml.estimators import MlpEstimator, ModelTreeEstimator
from wenda_calibration.ml.mlp_training import TrainingConfig
from wenda_calibration.table_prediction.dataset import read_dataset
from wenda_calibration.table_prediction.predictor import fit_and_predict
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular import read_table

LINEAR_CSV = "x,y\n1,2\n2,4\n3,6\n4,8\n5,10\n"


def write_tables(directory, training_csv, new_csv, encoding="utf-8"):
    training_path, new_path = directory / "train.csv", directory / "new.csv"
    training_path.write_text(training_csv, encoding)
    new_path.write_text(new_csv, encoding)
    return training_path, new_path


def build_dataset(directory, training_csv, new_csv="x\n1\n", target="y"):
    return read_dataset(*write_tables(directory, training_csv, new_csv), target)


def build_timing_csv(row_count=80):
    rng = np.random.default_rng(0)
    types, lengths = rng.choice(["問答", "單選"], row_count), rng.uniform(10, 50, row_count).round(1)
    seconds = (lengths + 100 * (types == "問答") + rng.normal(size=row_count)).round(1)
    rows = (f"{row},{types[row]},{lengths[row]},{seconds[row]}\n" for row in range(row_count))
    return "id,題型,length,seconds\n" + "".join(rows)


def test_the_command_outputs_predictions_metrics_and_importance(tmp_path):
    paths = write_tables(tmp_path, build_timing_csv(), "length,題型\n20,問答\n40,單選\n")
    [result] = run_wenda_json(
        tmp_path, "predict", *paths, "--target", "seconds", "--hidden", "4", "--output", "out.xlsx"
    )
    assert result["predictions"] == pytest.approx([120, 40], abs=3)
    assert result["metrics"]["r2"] > 0.99
    assert [importance["column"] for importance in result["importance"]] == ["題型", "length"]
    assert "under 5 rows a weight" in result["notes"][0]
    cells = read_table(tmp_path / "out.xlsx").get_column("predicted seconds")
    assert list(map(float, cells)) == pytest.approx(result["predictions"])


def test_the_command_prints_the_rules_of_a_tree(tmp_path):
    paths = write_tables(tmp_path, build_timing_csv(), "length,題型\n20,問答\n")
    output = CliRunner().invoke(app, [*map(str, paths), "--target", "seconds", "--method", "tree"]).stdout
    assert "seconds is about" in output
    assert "× [length]" in output


def test_the_output_file_never_overwrites_an_input(tmp_path):
    paths = write_tables(tmp_path, LINEAR_CSV, "x\n1\n")
    result = CliRunner().invoke(app, [*map(str, paths), "--target", "y", "--output", str(paths[0])])
    assert "would replace a table" in str(result.exception)
    assert paths[0].read_text() == LINEAR_CSV


def test_a_rule_omits_redundant_conditions_and_constant_terms(tmp_path):
    slopes = {"essay": 3, "fill": -3, "single": 0}
    rows = [f"{kind},{x},{100 + slope * x}\n" for kind, slope in slopes.items() for x in range(80)]
    dataset = build_dataset(tmp_path, "kind,x,y\n" + "".join(rows), "kind,x\nfill,1\n")
    equalities = {f"kind is {kind}" for kind in slopes}
    sentences = [
        str(rule.to_message("y"))
        for rule in fit_and_predict(dataset, ModelTreeEstimator(tree_count=1)).rules
        if equalities & set(map(str, rule.conditions))
    ]
    assert any("× [x]" in sentence for sentence in sentences)
    assert all(sentence.count("kind") == 1 for sentence in sentences)


def test_a_rule_states_whether_it_includes_missing_values(tmp_path):
    rows = "".join(f"{x},{100 * (x > 44)}\n" for x in range(66)) + ",0\n" * 4
    rules = fit_and_predict(build_dataset(tmp_path, "x,y\n" + rows), ModelTreeEstimator(tree_count=1)).rules
    [rule] = [rule for rule in rules if all("(or blank)" in str(condition) for condition in rule.conditions)]
    assert rule.mean < 20
    assert "（或空白）" in rule.to_message("y").render("zh-Hans")


def test_categories_ignore_case_and_width(tmp_path):
    training_csv = "grade,kind,y\n" + "1,Essay,Yes\n2,essay,yes\n1,Essay,Yes\nK,A+,No\n2,A-,No\n" * 2
    dataset = build_dataset(tmp_path, training_csv, "grade,kind\nk,ESSAY\n1,\uff21+\n2,N/A\n")
    assert (dataset.classes, dataset.notes) == (["No", "Yes"], [])
    assert dataset.new_columns["kind"].tolist() == ["Essay", "A+", ""]
    assert dataset.new_columns["grade"].tolist() == ["K", "1", "2"]


def test_a_constant_target_is_predicted_exactly(tmp_path):
    dataset = build_dataset(tmp_path, "x,y\n" + "".join(f"{x},0.1\n" for x in range(7)), "x\n9\n")
    result = fit_and_predict(
        dataset, MlpEstimator(member_count=10, config=TrainingConfig(max_validation_count=1))
    )
    assert result.predictions == pytest.approx([0.1])
    assert (result.metrics["rmse"], result.metrics["r2"]) == (pytest.approx(0), None)


@pytest.fixture
def classification_dataset(tmp_path):
    return build_dataset(tmp_path, build_timing_csv(), "length,seconds\n30,130\n30,30\n", "題型")


def test_classification_reports_a_confusion_matrix(classification_dataset):
    estimator = MlpEstimator(member_count=10, config=TrainingConfig(max_validation_count=8))
    result = fit_and_predict(classification_dataset, estimator)
    assert result.predictions == ["問答", "單選"]
    assert np.trace(result.metrics["confusion"]) == 80


def test_the_tree_rejects_classification(classification_dataset):
    with pytest.raises(InvalidInputError, match="a tree predicts only numbers"):
        fit_and_predict(classification_dataset, ModelTreeEstimator())


def test_a_table_saved_in_another_locale_gives_the_same_dataset(tmp_path):
    new_csv = "length,題型\n20.5,問答\n"
    expected = build_dataset(tmp_path, build_timing_csv(), new_csv, "seconds")
    localized_csvs = (
        text.replace(",", ";").replace(".", ",") for text in (build_timing_csv(), new_csv.upper())
    )
    actual = read_dataset(*write_tables(tmp_path, *localized_csvs, "utf-16"), "Seconds")
    assert actual.targets.tolist() == expected.targets.tolist()
    assert actual.new_columns["length"].tolist() == [20.5]


@pytest.fixture
def incomplete_dataset(tmp_path):
    return build_dataset(tmp_path, LINEAR_CSV + "N/A,3\n7,\n", "x,y\n?,\n")


def test_missing_feature_values_are_imputed(incomplete_dataset):
    assert 2 < fit_and_predict(incomplete_dataset, ModelTreeEstimator()).predictions[0] < 10


def test_rows_without_a_target_are_excluded_with_a_note(incomplete_dataset):
    result = fit_and_predict(incomplete_dataset, ModelTreeEstimator())
    assert str(result.notes[0]) == "Excluded 1 row with no y."


def test_a_total_row_is_excluded_with_a_note(tmp_path):
    dataset = build_dataset(tmp_path, "x,y\n" + "1,2\n2,3\n" * 3 + "9,15\n")
    assert dataset.targets.max() == 3
    [note] = dataset.notes
    assert str(note).endswith("row 8, which is the total of the others.")


def test_a_column_that_the_new_table_lacks_is_excluded_with_a_note(tmp_path):
    dataset = build_dataset(tmp_path, "x,kind,remark,y\n" + "1,a,r,2\n2,b,r,3\n" * 3, "x,kind\n1,a\n")
    assert list(dataset.training_columns) == ["x", "kind"]
    [note] = dataset.notes
    assert str(note).endswith("lacks: remark.")


def test_an_unseen_category_gets_a_note(tmp_path):
    [note] = build_dataset(tmp_path, "x,kind,y\n" + "1,a,2\n2,b,3\n" * 3, "x,kind\n1,c\n").notes
    assert str(note) == "kind: the training table has no row with c."


@pytest.mark.parametrize(("label", "expected_row_count"), [("Total", 4), ("合計", 4), ("e", 5)])
def test_a_total_that_is_not_an_outlier_is_detected_by_its_label(tmp_path, label, expected_row_count):
    training_csv = f"id,x,y\na,1,1\nb,2,2\nc,3,3\nd,4,90\n{label},10,96\n"
    assert len(build_dataset(tmp_path, training_csv).targets) == expected_row_count


def test_a_model_no_better_than_the_mean_gets_a_warning(tmp_path):
    rows = "".join(f"{x},{y}\n" for x, y in np.random.default_rng(0).random((25, 2)))
    result = fit_and_predict(build_dataset(tmp_path, "x,y\n" + rows), ModelTreeEstimator())
    assert "no better than always predicting the mean" in str(result.notes[-1])


@pytest.mark.parametrize(
    ("training_csv", "new_csv", "expected_message"),
    [
        ("x,z\n1,2\n", "x\n1\n", "train.csv: no column is headed 'y'"),
        (LINEAR_CSV, "z\n1\n", "new.csv: it has no column that is filled in"),
        (LINEAR_CSV, "x\n1\nten\n", "new.csv, row 3: x: 'ten' is not a number"),
        (LINEAR_CSV + "6,12\n" * 9 + "7,l4\n", "x\n1\n", "train.csv, row 16: y: 'l4' is not a number"),
        (LINEAR_CSV + "6,l2\n", "x\n1\n", "train.csv, row 7: y: 'l2' is not a number"),
        (LINEAR_CSV + "6,缺考\n" * 3, "x\n1\n", "train.csv, row 9: y: '缺考' is not a number"),
        ("x,y\n" + "1,2\n" * 9 + "l,3\n", "x\n1\n", "train.csv, row 11: x: 'l' is not a number"),
        (LINEAR_CSV, "x\n1e200\n", "too large"),
        (LINEAR_CSV, "x\n", "no rows to predict"),
        ("x,y\n1,2\n2,\n", "x\n1\n", "training needs 4"),
        ("id,y\n1,2\n", "x\n1\n", "0 columns to train on"),
        ("x,y\n" + "1,same\n" * 5, "x\n1\n", "2 to 100 classes"),
    ],
)
def test_an_invalid_table_is_rejected_with_the_cause(tmp_path, training_csv, new_csv, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        build_dataset(tmp_path, training_csv, new_csv)
