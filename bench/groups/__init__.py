"""Each module here is a group of benchmarks, found by its name.

It has a docstring of one line, for --help, and a function `run(bench: Bench) -> Iterator[Result]`.
"""
