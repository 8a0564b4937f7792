"""From the task results to the final models, their metrics and the verdict."""
