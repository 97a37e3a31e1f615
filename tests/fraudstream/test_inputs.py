import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

import fraudstream.commands.simulate
import fraudstream.commands.token  # noqa: F401
from fraudstream import inputs
from fraudstream.context import Context
from fraudstream.options import program
from models.errors import UserError
from replay.simulator import simulate

BODY = b"Time,Amount,Class\n0,1.5,0\n"
CARD = "4111 1111 1111 1111"


@pytest.fixture
def context(tmp_path, monkeypatch):
    monkeypatch.setenv("FRAUDSTREAM_CACHE", str(tmp_path / "cache"))
    return Context(home=tmp_path / "home")


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            own.requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(own.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as own:
        own.body, own.requests = BODY, 0
        threading.Thread(target=own.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(inputs, "CREDITCARD_URL", f"http://127.0.0.1:{own.server_port}/c.csv")
        monkeypatch.setattr(inputs, "CREDITCARD_SHA256", hashlib.sha256(BODY).hexdigest())
        yield own
        own.shutdown()


def test_creditcard_is_downloaded_once_and_again_only_if_damaged(context, server):
    path = inputs.locate(context, "creditcard")
    assert inputs.locate(Context(context.home, offline=True), "creditcard").read_bytes() == BODY
    assert server.requests == 1
    path.write_bytes(BODY[:5])
    assert inputs.locate(context, "creditcard").read_bytes() == BODY


def test_a_download_with_the_wrong_hash_is_not_kept(context, server):
    server.body = b"<html>Sign in</html>"
    with pytest.raises(UserError, match="wrong hash"):
        inputs.locate(context, "creditcard")
    assert not list(context.cache.iterdir())


def test_an_offline_run_asks_no_server(context, server):
    with pytest.raises(UserError, match="offline"):
        inputs.locate(Context(context.home, offline=True), "creditcard")
    assert server.requests == 0


def test_a_server_that_is_down_gives_another_way_to_get_the_file(context, server):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"Could not download.*kaggle"):
        inputs.locate(context, "creditcard")


def test_a_draft_that_was_edited_is_never_written_over(context, tmp_path):
    (path := tmp_path / "march.csv").write_text("amount,bad\n1.5,0\n2,1\n")
    with pytest.raises(UserError, match=r"--schema .*march\.toml"):
        inputs.load_for_training(context, str(path), None)
    (draft := context.cache / "drafts/march.toml").write_text('label = "bad"')
    with pytest.raises(UserError, match=r"--schema .*march-2\.toml"):
        inputs.load_for_training(context, str(path), None)
    assert inputs.load_for_training(context, str(path), draft)[1].label.tolist() == [0, 1]


def test_a_draft_that_cannot_be_saved_is_shown(context, tmp_path):
    (path := tmp_path / "march.csv").write_text("amount,bad\n1.5,0\n2,1\n")
    context.cache.write_text("not a folder")
    with pytest.raises(UserError, match='# label = ""'):
        inputs.load_for_training(context, str(path), None)


@pytest.mark.parametrize("label", ["IS_FRAUD", "Class"])
def test_a_later_file_spelled_another_way_keeps_the_homes_schema(context, tmp_path, label):
    frame, path = simulate(20, 20, 0), tmp_path / "data.csv"
    frame.to_csv(path, index=False)
    known, first = inputs.load_for_training(context, str(path), None)
    frame = frame.rename(columns={"is_fraud": label}).rename(columns=str.upper).iloc[:, ::-1]
    frame.to_csv(path, index=False, date_format="%d/%m/%Y %H:%M:%S")
    schema, later = inputs.load_for_training(context, str(path), None, known)
    assert schema == known
    assert (later.transactions.numeric == first.transactions.numeric).all()
    assert (later.label == first.label).all()


def run(context, *arguments, stdin=None):
    command = [*arguments, "--home", str(context.home)]
    return CliRunner().invoke(program, command, stdin, catch_exceptions=False).stdout


def test_token_prints_the_homes_token_and_never_makes_a_key(context):
    with pytest.raises(UserError, match="no token key"):
        run(context, "token", CARD)
    line = inputs.tokens(context)(CARD) + "\n"
    assert run(context, "token", *CARD.split()) == run(context, "token", stdin=CARD + "\n") == line
    with pytest.raises(UserError, match="not a card number"):
        run(context, "token", "4111")


def test_simulate_reports_the_rows_that_it_wrote(context, tmp_path):
    out = tmp_path / "a.csv"
    report = json.loads(run(context, "simulate", "--out", str(out), "--cards", "9", "--json"))
    assert report["transactions"] == len(out.read_text().splitlines()) - 1
