"""A model version in memory, ready to score."""

from dataclasses import dataclass
from typing import Self

import msgspec

from models.errors import UserError
from models.manifest import Manifest
from models.model import Model, Spec
from models.store import Store


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    model: Model

    @classmethod
    def load(cls, store: Store, name: str) -> Self:
        manifest = store.manifest(name)
        try:
            spec = msgspec.convert(manifest.spec, Spec)
        except msgspec.ValidationError as error:
            raise UserError(
                f"Model version {name} is not one this release can serve: {error}."
            ) from None
        return cls(manifest, Model(manifest.schema, spec, store.files(manifest)))

    @property
    def name(self) -> str:
        return self.manifest.name

    def named(self, name: str) -> Self:
        return type(self)(msgspec.structs.replace(self.manifest, name=name), self.model)
