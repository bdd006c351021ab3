"""The default detector."""

from grounding.extractors.identity import ModelIdentity

DETECTOR = ModelIdentity(
    name="google/owlvit-base-patch32",
    revision="cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    version=1,
)
