"""scikit-learn's models that are a short formula, written out as ONNX in float64."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import onnx
import onnx.parser
from msgspec import Meta
from sklearn import linear_model, naive_bayes, neighbors, neural_network, svm
from sklearn.exceptions import ConvergenceWarning

from models.arrays import Flags, Floats, Matrix
from models.network import Network
from models.parts import Part
from models.runner import SMALLEST_PROBABILITY, logit
from training.methods.bounds import Count, Positive, Share, Units
from training.methods.wrapped import Wrapped
from training.steps import store

SURE = 200.0
"""Log-odds are cut here, so that one wild row cannot steer a calibration."""
PAIRS_AT_ONCE = 2_000_000
_DISTANCES = """
    squares = Mul(x, x)
    size = MatMul(squares, ones)
    cross = MatMul(x, points)
    partial = Add(cross, sizes)
    distances = Add(partial, size)
"""


class Formula(Wrapped):
    needs_scaling = True

    def prepared(self, X: Matrix) -> Floats:
        return X.astype(np.float64)

    def fit(self, X: Matrix, y: Flags, sample_weight: Floats | None = None) -> Self:
        with warnings.catch_warnings():
            # The rounds are a budget, and the held-out scores show what it bought.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return super().fit(X, y, sample_weight)

    def logits(self, X: Matrix) -> Any:
        return super().decision_function(X)

    def decision_function(self, X: Matrix) -> Floats:
        cut: Floats = np.clip(self.logits(X), -SURE, SURE)
        return cut

    def graph(self, files: dict[str, bytes], body: str, held: int = 0, **constants: Any) -> Part:
        """`body` works `y` out from `x` and the constants, by comparing with `held` points."""
        model = onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["": 18]>
            formula (float[rows, {self.n_features_in_}] matrix) => (double[rows, 1] logits) {{
                x = Cast<to = {onnx.TensorProto.DOUBLE}>(matrix)
                {body}
                logits = Clip(y, least, most)
            }}""")
        for name, value in (constants | {"least": -SURE, "most": SURE}).items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        most = max(1, PAIRS_AT_ONCE // held) if held else None
        return Network(store(files, model.SerializeToString(), "onnx"), most)


def _distance_constants(points: Floats) -> dict[str, Floats]:
    ones = np.ones((points.shape[1], 1))
    return {"ones": ones, "points": -2 * points.T, "sizes": (points**2).sum(1)}


@dataclass
class Logistic(Formula):
    """Logistic regression. A smaller `c` is a stronger penalty."""

    c: Positive = 1.0

    def make(self, X: Matrix) -> Any:
        return linear_model.LogisticRegression(C=self.c, max_iter=300)

    def export(self, files: dict[str, bytes]) -> Part:
        body = "sum = MatMul(x, weights)  y = Add(sum, bias)"
        return self.graph(files, body, weights=self.model_.coef_.T, bias=self.model_.intercept_)


@dataclass
class NaiveBayes(Formula):
    """Gaussian naive Bayes."""

    def make(self, X: Matrix) -> Any:
        return naive_bayes.GaussianNB()

    def logits(self, X: Matrix) -> Any:
        return self.model_.predict_joint_log_proba(self.prepared(X)) @ [-1, 1]

    def export(self, files: dict[str, bytes]) -> Part:
        model = self.model_
        body = """
            twice = Concat<axis = 1>(x, x)
            off = Sub(twice, means)
            squares = Mul(off, off)
            sum = MatMul(squares, weights)
            y = Add(sum, bias)
        """
        weights = ([[0.5], [-0.5]] / model.var_).reshape(-1, 1)
        bias = (np.log(model.class_prior_) - np.log(model.var_).sum(1) / 2) @ [-1, 1]
        return self.graph(files, body, means=model.theta_.ravel(), weights=weights, bias=bias)


@dataclass
class Svm(Formula):
    """A support vector machine with a radial kernel."""

    c: Positive = 1.0

    def make(self, X: Matrix) -> Any:
        return svm.SVC(C=self.c, gamma=1 / (X.shape[1] * (self.prepared(X).var() or 1)))

    def export(self, files: dict[str, bytes]) -> Part:
        model = self.model_
        body = f"""{_DISTANCES}
            lengths = Abs(distances)
            powers = Mul(lengths, rate)
            kernel = Exp(powers)
            sum = MatMul(kernel, weights)
            y = Add(sum, bias)
        """
        points = model.support_vectors_
        constants = {"rate": -model.gamma, "weights": model.dual_coef_.T, "bias": model.intercept_}
        return self.graph(files, body, len(points), **constants, **_distance_constants(points))


@dataclass
class Knn(Formula):
    """The share of frauds among the nearest training rows, which the model then holds."""

    neighbours: Count = 5

    takes_weights = False

    def make(self, X: Matrix) -> Any:
        return neighbors.KNeighborsClassifier(min(self.neighbours, len(X)), algorithm="brute")

    def fit(self, X: Matrix, y: Flags, sample_weight: Floats | None = None) -> Self:
        self.points_, self.frauds_ = self.prepared(X), y.astype(np.float64)
        return super().fit(X, y)

    def logits(self, X: Matrix) -> Any:
        return logit(self.model_.predict_proba(self.prepared(X))[:, 1])

    def export(self, files: dict[str, bytes]) -> Part:
        body = f"""{_DISTANCES}
            lengths, nearest = TopK<largest = 0>(distances, count)
            votes = Gather(frauds, nearest)
            share = ReduceMean(votes, across)
            yes = Add(share, small)
            no = Sub(whole, share)
            odds = Div(yes, no)
            y = Log(odds)
        """
        return self.graph(
            files,
            body,
            len(self.points_),
            count=[self.model_.n_neighbors],
            frauds=self.frauds_,
            across=[1],
            small=SMALLEST_PROBABILITY,
            whole=1 + SMALLEST_PROBABILITY,
            **_distance_constants(self.points_),
        )


@dataclass
class Mlp(Formula):
    """A multilayer perceptron."""

    layers: Annotated[tuple[Units, ...], Meta(min_length=1, max_length=8)] = (64, 32)
    activation: Literal["relu", "tanh"] = "relu"
    l2: Positive = 0.0001
    rate: Share = 0.001
    epochs: Count = 30
    seed: int = 0

    def make(self, X: Matrix) -> Any:
        return neural_network.MLPClassifier(
            self.layers,
            self.activation,
            alpha=self.l2,
            learning_rate_init=self.rate,
            max_iter=self.epochs,
            random_state=self.seed,
        )

    def logits(self, X: Matrix) -> Any:
        genuine, fraud = self.model_.predict_proba(self.prepared(X)).T
        with np.errstate(divide="ignore"):
            return np.log(fraud) - np.log(genuine)

    def export(self, files: dict[str, bytes]) -> Part:
        lines, constants, last = ["in0 = Identity(x)"], {}, len(self.layers)
        for n, pair in enumerate(zip(self.model_.coefs_, self.model_.intercepts_, strict=True)):
            constants[f"weights{n}"], constants[f"bias{n}"] = pair
            lines += [f"sum{n} = MatMul(in{n}, weights{n})", f"out{n} = Add(sum{n}, bias{n})"]
            if n < last:
                lines.append(f"in{n + 1} = {self.activation.title()}(out{n})")
        return self.graph(files, "\n".join([*lines, f"y = Identity(out{last})"]), **constants)
