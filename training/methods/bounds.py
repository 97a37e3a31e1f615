"""The ranges that steps' settings must lie in."""

from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=1, le=100_000)]
Depth = Annotated[int, Meta(ge=1, le=64)]
Units = Annotated[int, Meta(ge=1, le=1024)]
Rows = Annotated[int, Meta(ge=10)]
Share = Annotated[float, Meta(gt=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
