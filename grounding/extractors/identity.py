"""What names a pretrained model."""

from pydantic import BaseModel, ConfigDict


class ModelIdentity(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str  # on the Hugging Face hub
    revision: str
    version: int  # of our code around it: it rises when the same frames would give other outputs

    def __str__(self) -> str:
        return f"{self.name}@{self.revision[:8]} (version {self.version})"
