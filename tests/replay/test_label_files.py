import pytest

from models.errors import UserError
from models.schema import Schema
from replay.label_files import read_labels


@pytest.fixture
def labels(tmp_path):
    def read(text, *arguments, **options):
        (tmp_path / "labels.csv").write_text(text)
        found = read_labels(tmp_path / "labels.csv", *arguments, **options)
        return [None if column is None else column.tolist() for column in found]

    return read


def test_corrections_keep_their_order_and_open_cases_are_left_out(labels):
    text = "Transaction ID;Verdict\n007;fraud\n8;\n007;Genuine\n"
    assert labels(text) == [["007", "007"], [True, False], None]


def test_times_are_in_the_terms_of_the_data(labels):
    assert labels("id,is_fraud,time\na,1,2\n", Schema(numeric=(), time_unit="h"))[2] == [7200]
    assert labels("id,is_fraud,time\na,1,1970-01-02\n")[2] == [86400]


def test_the_time_of_the_transaction_is_not_taken_for_that_of_the_verdict(labels):
    schema = Schema(numeric=(), id="ref", time="tx_time", label="bad")
    assert labels("ref,tx_time,bad\na,5,1\n", schema) == [["a"], [True], None]


def test_a_bare_list_of_ids_is_fraud_only_when_the_caller_says_so(labels):
    assert labels("id\na\nb\n", all_fraud=True) == [["a", "b"], [True, True], None]
    with pytest.raises(UserError, match="needs the columns 'id' and 'is_fraud'"):
        labels("id\na\nb\n")


def test_a_day_with_no_verdicts_gives_none(labels):
    assert labels("id,is_fraud\n") == [[], [], None]
