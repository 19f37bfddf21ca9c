"""The host's side of serial protocol 1: frames, the byte transports that carry them, and the client."""
