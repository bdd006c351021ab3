"""Bundles of exported graphs: their manifest, and fetching, checking and loading them."""
