"""External parameter orthogonalisation."""

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.data import make_warning
from calibrant.ops import AddCorrection, Operation
from calibrant.preprocess.pretreatment import Pretreatment
from calibrant.split import compute_group_means


@parameters(kw_only=False)
class EPO(Pretreatment):
    """External parameter orthogonalisation: remove a known disturbance, such as temperature.

    Scan some samples under several conditions, and give the scans of each sample the same ID (in
    ``fit``, the same value of ``groups``). The directions in which those scans differ most are
    projected out of every spectrum. The method is from Roger, Chauchard and Bellon-Maurel (2003).

    Parameters
    ----------
    n_components : int
        The number of directions to remove. Too many remove the analyte's signal as well.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_variables)
        The removed directions. There are fewer if the differences have a lower rank.

    Examples
    --------
    >>> scans = [[1, 0], [1, 3], [2, 0], [2, 3]]
    >>> EPO(n_components=1).fit_transform(scans, groups=["a", "a", "b", "b"])[:, 1].round(6) + 0
    array([0., 0., 0., 0.])
    """

    n_components: int = within(2, 1)

    def _learn(self, data: Training) -> Operation:
        # A study's groups are batches, whose samples also differ in the analyte.
        samples = data.groups if data.y is None else data.replicates
        repeated = np.bincount(samples)[samples] > 1
        differences = (data.X - compute_group_means(data.X, samples)[samples])[repeated]
        _, singular_values, directions = np.linalg.svd(differences, full_matrices=False)
        rank = int((singular_values > 1e-10 * np.abs(data.X).max()).sum())
        self.components_ = directions[: min(rank, self.n_components)]
        if rank < self.n_components:
            message = make_warning(
                "epo_rank_deficient",
                t"EPO removes {rank} of the {self.n_components} directions asked for. It needs "
                t"more scans of the same samples under other conditions, with the same IDs.",
            )
            data.warn(message)
        return AddCorrection(np.zeros(data.X.shape[1]), self.components_, -self.components_)
