"""From a Network to a Program, and from a Program to source code."""
