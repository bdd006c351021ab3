"""Which detector this release has."""

from pydantic import BaseModel, ConfigDict


class DetectorIdentity(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    revision: str
    # Rises when the same frames would give other regions: new names, zones or colours.
    version: int

    def __str__(self) -> str:
        return f"{self.name}@{self.revision[:8]} (version {self.version})"


DETECTOR = DetectorIdentity(
    name="google/owlvit-base-patch32",
    revision="cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    version=1,
)
EMBEDDING = 512
