"""The model file: its zip container, its schema and the migrations of earlier formats."""
