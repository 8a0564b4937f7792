"""Particle swarm minimisation with the constriction constants of Clerc and Kennedy (2002)."""

from collections.abc import Callable

import numpy as np

from calibrant.data import Floats

PARTICLE_COUNT = 20
ITERATION_COUNT = 50
INERTIA = 0.7298
ACCELERATION = 1.49618


def minimize_by_swarm(
    cost: Callable[[Floats], float], upper: Floats, rng: np.random.Generator
) -> Floats:
    """Return the position of lowest ``cost`` found in the box from zero to ``upper``."""
    positions = rng.uniform(0.0, upper, (PARTICLE_COUNT, len(upper)))
    velocities = np.zeros_like(positions)
    personal_best, best_costs = (
        positions.copy(),
        np.array([cost(position) for position in positions]),
    )
    for _ in range(ITERATION_COUNT):
        cognitive, social = ACCELERATION * rng.random((2, *positions.shape))
        global_best = personal_best[best_costs.argmin()]
        velocities = (
            INERTIA * velocities
            + cognitive * (personal_best - positions)
            + social * (global_best - positions)
        )
        unclipped = positions + velocities
        positions = np.clip(unclipped, 0.0, upper)
        velocities[unclipped != positions] = 0.0
        costs = np.array([cost(position) for position in positions])
        improved = costs < best_costs
        personal_best[improved], best_costs[improved] = positions[improved], costs[improved]
    return personal_best[best_costs.argmin()]
