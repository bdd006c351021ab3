"""STGRN: the network, its inputs and its checkpoints."""
