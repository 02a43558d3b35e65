"""Rows lifted by a feature map into at most three dimensions, with the plane that an SVM fits between two classes."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.experiment.advice import warn_of_status
from kernelcli.experiment.fitting import fit_model
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels.vectors.dot import Linear
from kernelcli.models.svm.svc import Svc
from kernelcli.system.arrays import Bools, Floats
from kernelcli.system.resources import Resources


class Separator(Struct, frozen=True):
    """An SVM's solution in feature space, f(x) = w·Φ(x) + bias."""

    w: Floats
    bias: float
    C: float
    support: Bools
    n_wrong: int
    status: str


class Lifted(Struct, frozen=True):
    """The rows' positions in two or three dimensions. If there is a plane, f = normal·position + offset."""

    positions: Floats
    names: list[str]
    normal: Floats | None = None
    offset: float = 0.0


def separate(
    phi: Floats, rows: Dataset, prepared: Prepared, config: Config, resources: Resources
) -> Separator | None:
    """Fit a linear SVM on the features of these rows, if they have two classes. A config's `svc` gives its settings."""
    if rows.classes is None or len(rows.classes) != 2 or len(np.unique(np.asarray(rows.y))) != 2:
        return None
    spec = Svc()
    if isinstance(config.model, Svc):
        spec = structs.replace(config.model, probability=False, threshold=None)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    lifted = Prepared(rows, prepared.preprocessor, phi, weights, Linear(), time_limit=spec.time_limit)
    model = fit_model(Config(kernel=Linear(), model=spec), lifted, resources)
    warn_of_status(model)
    w, bias = model.fit.coefficients[:, 0] @ model.vectors, float(model.fit.bias[0])
    support = np.isin(np.arange(len(rows)), model.fit.support)
    n_wrong = int(np.count_nonzero((phi @ w + bias > 0) != rows.y))
    return Separator(w, bias, spec.C, support, n_wrong, model.fit.status)


def lift(phi: Floats, names: list[str], varies: Bools, separator: Separator | None) -> Lifted:
    """Place the rows by the features that `varies` marks, or by three orthonormal directions if there are more.

    One of those directions is w, so that each row keeps its distance from the plane. The others hold the most variance.
    """
    kept, names = phi[:, varies], np.array(names, object)[varies].tolist()
    w, offset = None, 0.0
    if separator:
        w = separator.w[varies]
        offset = separator.bias + float(phi[0, ~varies] @ separator.w[~varies])
    if len(names) <= 3:
        # The feature that matters most goes last, where it is drawn upwards.
        order = np.arange(len(names))
        if w is not None and len(names) == 3:
            order = np.argsort(order == np.abs(w * np.ptp(kept, axis=0)).argmax(), kind="stable")
        return Lifted(kept[:, order], [names[at] for at in order], None if w is None else w[order], offset)
    names = [f"principal direction {number}" for number in (1, 2, 3)]
    if w is None or not (length := float(np.linalg.norm(w))):
        return Lifted(_principal(kept, 3), names)
    along = kept @ w / length
    positions = np.column_stack([_principal(kept - np.outer(along, w / length), 2), along + offset / length])
    return Lifted(positions, [*names[:2], "distance from the plane"], np.array([0, 0, length]))


def _principal(phi: Floats, count: int) -> Floats:
    """Return the rows' first `count` principal components, with zeros for any that are missing or only rounding."""
    left, sizes, _ = np.linalg.svd(phi - phi.mean(axis=0), full_matrices=False)
    found = (left * np.where(sizes > 1e-9 * np.abs(phi).max(), sizes, 0))[:, :count]
    return np.pad(found, ((0, 0), (0, count - found.shape[1])))
