"""Installing a model on a board: as a module if the board runs MicroPython, and otherwise as firmware."""
