"""The pretrained models that look at pixels, a folder for each."""
