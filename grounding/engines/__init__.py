"""Bundles of exported graphs, and the runtimes that execute them."""
