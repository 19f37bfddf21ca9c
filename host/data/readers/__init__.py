"""One reader per data format. Formats with rows of text cells share `table`."""
