"""`python -m hebbit.host` is the `hebbit` command."""

from hebbit.host.cli import main

main()
