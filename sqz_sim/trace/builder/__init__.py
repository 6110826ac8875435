"""Turns what a reader found into trace tables: sizes blocks, hashes results and links edits to views."""
