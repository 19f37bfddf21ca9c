"""Physical and emulated boards. `connect` opens a `Board`; `discovery` finds those attached to the host."""
