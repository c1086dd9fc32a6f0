"""What the JSON files of this package share."""

import pydantic

VERSION = 1


class Stored(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    version: int
