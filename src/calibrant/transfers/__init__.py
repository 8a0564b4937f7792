"""Calibration transfer between instruments. The name is plural because ``calibrant.transfer`` is a
function.
"""
