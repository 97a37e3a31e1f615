import os
import subprocess

from fraudstream.supervisor import PROGRAM


def test_score_writes_the_same_file_without_the_libraries_that_train(home, cards_file, tmp_path):
    home.run("score", cards_file, "--out", tmp_path / "with.csv")
    line = [*PROGRAM, "score", cards_file, "--out", tmp_path / "without.csv", *home.flags]
    verbose = os.environ | {"PYTHONVERBOSE": "1"}
    log = subprocess.run(line, env=verbose, capture_output=True, text=True, check=True).stderr
    assert "import 'numba'" in log
    for unused in ("xgboost", "sklearn", "torch", "pandas", "scipy"):
        assert f"import '{unused}'" not in log
    assert (tmp_path / "without.csv").read_bytes() == (tmp_path / "with.csv").read_bytes()
