"""The Network, its signatures and serialization, and the validation of inputs and labels."""
