"""`hebbit demo` and its data set of digits."""
