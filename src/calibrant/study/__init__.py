"""The search over pretreatments, selections and models, and its cross-validation."""
