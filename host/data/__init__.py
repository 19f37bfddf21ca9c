"""Data loading, with no knowledge of model families or boards.

Imports run downwards: `loader` selects one of the `readers`, through `layouts` for many files; readers use `columns`,
`labels` and `binarize` to build the Dataset of `dataset`; `text` parses cells and lines.
"""
