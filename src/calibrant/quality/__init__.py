"""Checks of spectra, channels, references and groups, made before any model is fitted."""
