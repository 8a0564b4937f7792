"""The iteration of variational mode decomposition, on discrete cosine coefficients."""

from calibrant.data import Floats
from calibrant.engine.jit import compile_kernel


@compile_kernel
def update_modes(
    residuals: Floats,
    frequencies: Floats,
    alpha: float,
    tolerances: Floats,
    max_sweeps: int,
    modes: Floats,
    centres: Floats,
) -> None:
    """Decompose each row of ``residuals`` into ``modes``, which start at zero, in place.

    ``centres`` holds the centre frequencies and is updated too. A spectrum has converged when the
    squared change of its modes in one sweep is at most its entry of ``tolerances``.
    """
    for spectrum in range(len(residuals)):
        for _ in range(max_sweeps):
            change = 0.0
            for k in range(modes.shape[1]):
                centre, energy, moment = centres[spectrum, k], 0.0, 0.0
                for m in range(len(frequencies)):
                    old, offset = modes[spectrum, k, m], frequencies[m] - centre
                    target = residuals[spectrum, m] + old
                    new = target / (1.0 + alpha * offset * offset)
                    modes[spectrum, k, m], residuals[spectrum, m] = new, target - new
                    change += (new - old) * (new - old)
                    energy += new * new
                    moment += frequencies[m] * (new * new)
                if energy > 0:
                    centres[spectrum, k] = moment / energy
            if change <= tolerances[spectrum]:
                break
