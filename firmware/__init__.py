"""Hand-written code that runs on boards, shipped as package data."""
