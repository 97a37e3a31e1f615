import pytest

from models.errors import UserError
from models.schema import Schema
from replay.label_files import read_labels


@pytest.fixture
def labels(tmp_path):
    def read(text, *arguments, name="labels.csv", **options):
        (tmp_path / name).write_text(text)
        found = read_labels(tmp_path / name, *arguments, **options)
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


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Chargebacks 2024-03-01.csv", "id\n7\n8\n"),
        ("chargebacks.txt", "7\n8\n"),
        ("march.csv", "chargeback_id,transaction_id,reason\n1,7,a\n2,8,b\n"),
    ],
)
def test_a_list_that_names_chargebacks_needs_no_verdict_column(labels, name, text):
    assert labels(text, name=name) == [["7", "8"], [True, True], None]


def test_the_first_id_of_a_list_with_no_header_is_kept(labels):
    assert labels("t5e8\nt77a\n", name="chargebacks.txt")[0] == ["t5e8", "t77a"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("chargebacks.csv", "id,status\n7,reversed\n", "--chargebacks"),
        ("not-frauds.csv", "id\n7\n", "--chargebacks"),
        ("chargebacks.csv", "id,transaction_id\n1,7\n", "may be the id"),
    ],
)
def test_a_list_that_leaves_a_doubt_is_refused(labels, name, text, message):
    with pytest.raises(UserError, match=message):
        labels(text, Schema(numeric=(), id="id"), name=name)


def test_a_day_with_no_verdicts_gives_none(labels):
    assert labels("id,is_fraud\n") == [[], [], None]
