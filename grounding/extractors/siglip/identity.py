"""The default view model, and the published constants that go with it."""

from grounding.extractors.identity import ModelIdentity
from grounding.regions import LogitScale

VIEW_MODEL = ModelIdentity(
    name="google/siglip2-base-patch16-224",
    revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    version=1,
)
VIEW_PX = 224  # a picture is stretched to a square of this side
WIDTH = 768  # of a token and of an embedding
TOKENS = 64  # every text is padded or cut to this many
LOGIT_SCALE = LogitScale(gain=112.67, bias=-16.77)
TOKEN_TABLE_TENSOR = "text_model.embeddings.token_embedding.weight"  # in the published weights
