"""Tree ensembles, served from XGBoost's own format whichever library grew them."""

from typing import Literal

import msgspec
import numpy as np

from models.arrays import Floats
from models.features import Features
from models.runner import Files, Runner, logit
from models.tree_kernel import margins
from models.tree_nodes import Forest
from models.tree_paths import path_shares
from models.tree_shap import TreeShap


class Trees(msgspec.Struct, frozen=True, tag="trees"):
    file: str
    output: Literal["logit", "probability"] = "logit"
    """What the leaves add up to."""

    def load(self, files: Files) -> Runner:
        return TreesRunner(self, files)


class TreesRunner(Runner):
    def __init__(self, part: Trees, files: Files) -> None:
        self._output = part.output
        self._forest = Forest.parse(files[part.file])
        self._shap = TreeShap(self._forest)
        self.shap_cost = self._shap.cost_us
        # Loading the compiled code now keeps it out of the first batch's time.
        for kernel in (margins, path_shares):
            kernel(self._forest, np.zeros((0, self._forest.width), np.float32))

    def logits(self, features: Features) -> Floats:
        total = margins(self._forest, features.matrix)
        return total if self._output == "logit" else logit(total)

    def contributions(self, features: Features, *, exact: bool) -> Floats:
        rows = features.matrix
        return self._shap(rows) if exact else path_shares(self._forest, rows)
