"""SigLIP 2, which embeds frames and regions so that whole sentences can be matched with them."""
