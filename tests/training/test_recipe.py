import json

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import fraudstream.commands.recipes  # noqa: F401
from fraudstream.options import program
from models.errors import UserError
from models.model import Model, Spec
from tests.conftest import REPOSITORY
from tests.made_up import PAPERS, SCHEMA, made_up, shrunk
from training.fit import fit
from training.recipe import Recipe, load_recipe, recipe_names
from training.steps import STEPS

FOREST = 'static = [{use = "forest"}]\n'


def load(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", PAPERS)
def test_a_papers_recipe_fits_and_serves_from_json_and_bytes(name):
    model = fit(shrunk(name), made_up(500)).model
    spec = msgspec.json.decode(msgspec.json.encode(model.spec), type=Spec)
    test = made_up(300, seed=1, kinds=("shop", "new"))
    scores = Model(SCHEMA, spec, model.files).score(test.features)
    np.testing.assert_array_equal(scores.fused, model.score(test.features).fused)
    assert roc_auc_score(test.fraud, scores.static) > 0.9
    assert test.fraud[scores.alert].mean() > 0.5
    assert len(model.explain(test.features, scores.alert)) == scores.alert.sum()


@pytest.mark.parametrize("name", recipe_names())
def test_a_recipe_comes_back_from_json(name):
    text = msgspec.json.encode(load_recipe(name))
    assert msgspec.json.encode(msgspec.convert(json.loads(text), Recipe)) == text


def test_a_channel_left_out_is_the_defaults_and_takes_no_shared_steps(tmp_path):
    recipe = load(tmp_path, FOREST + 'both = [{use = "pca"}]')
    assert recipe.name == "mine"
    assert recipe.static == ({"use": "pca"}, {"use": "forest"})
    assert recipe.sequence == load_recipe("default").sequence


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("statik = []", ["statik", "Did you mean 'static'", "folds"]),
        ('fusion = "both"', ["fusion", "blend, either"]),
        ("folds = 1", ["folds", ">= 2"]),
        ("static = []", ["static", "length"]),
        ("static = [", ["mine.toml"]),
        ("static = [3]", ["static[0]", "object"]),
        ('static = [{use = "forrest"}]', ["static[0].use", "Did you mean 'forest'", "xgboost"]),
        ("static = [{trees = 3}]", ["static[0].use", "forest"]),
        ('static = [{use = "forest", tree = 3}]', ["static[0].tree:", "depth, min_leaf"]),
        ('static = [{use = "forest", trees = 0}]', ["static[0].trees", ">= 1"]),
        ('sequence = [{use = "recurrent", cell = "x"}]', ["sequence[0].cell", "gru, lstm, rnn"]),
        (FOREST + 'both = [{use = "select", by = ["chi2"]}]', ["both[0].by", "chi-square"]),
        (FOREST + 'both = [{use = "select", combine = "vote"}]', ["both[0]", "votes is 3"]),
        (FOREST + 'both = [{use = "smote", spare = "svm"}]', ["both[0].spare", "one-class-svm"]),
        ('both = [{use = "pca"}]', ["both", "neither"]),
        ('static = [{use = "pca"}]', ["static[0]", "ends with a classifier"]),
        ('static = [{use = "tree"}, {use = "tree"}]', ["static[0]", "must come last"]),
        ('sequence = [{use = "smote"}, {use = "recurrent"}]', ["sequence[0]", "no past"]),
        ('static = [{use = "vote"}]', ["static[0]", "members"]),
        ('static = [{use = "vote", members = [{use = "svm"}, {use = "pca"}]}]', ["members[1]"]),
        (FOREST + 'search = {use = "grid"}', ["search.use", "genetic, random"]),
        (FOREST + 'search = {use = "random", space = {deep = [1]}}', ["search.space.deep"]),
    ],
)
def test_a_mistyped_recipe_names_the_key_and_the_choices(tmp_path, text, words):
    with pytest.raises(UserError) as error:
        load(tmp_path, text)
    for word in words:
        assert word in str(error.value)


def test_an_unknown_name_lists_the_recipes():
    with pytest.raises(UserError, match=r"Did you mean 'topsis'.*default, genetic"):
        load_recipe("topsys")


def test_the_command_lists_recipes_and_steps_and_prints_a_file_that_loads(tmp_path):
    def output(*arguments):
        return CliRunner().invoke(program, ["recipes", *arguments], catch_exceptions=False).stdout

    assert [line.split()[0] for line in output().splitlines()] == recipe_names()
    assert [json.loads(line)["name"] for line in output("--steps", "--json").splitlines()] == [
        *STEPS
    ]
    assert load(tmp_path, output("genetic")).static == load_recipe("genetic").static


def test_the_manual_names_every_step_and_its_examples_load(tmp_path):
    manual = (REPOSITORY / "docs/recipes.md").read_text()
    assert [name for name in STEPS if f"`{name}`" not in manual] == []
    examples = [block.partition("```")[0] for block in manual.split("```toml\n")[1:]]
    assert [load(tmp_path, example).name for example in examples] == ["mine", "mine"]
