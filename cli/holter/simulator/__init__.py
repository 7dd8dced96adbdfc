"""Seeded writers of Ray and FastChat logs whose true history is known, for the demo, the tests and the benchmark.

A simulation reads no clock and writes no file: it yields timed lines, and `player` puts those on disk.
"""
