"""The name of every topic, group and transactional id."""

import re

from models.errors import UserError


class Names:
    def __init__(self, prefix: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", prefix):
            raise UserError(
                f"The prefix {prefix!r} cannot start a topic's name. "
                "Use up to 100 letters, digits, dots, dashes and underscores."
            )
        self.prefix = prefix
        self.transactions = f"{prefix}.transactions"
        self.labels = f"{prefix}.labels"
        self.decisions = f"{prefix}.decisions"
        self.alerts = f"{prefix}.alerts"
        self.drift = f"{prefix}.drift"
        self.retrain = f"{prefix}.retrain"
        self.models = f"{prefix}.models"
        self.dead_letters = f"{prefix}.dead-letters"
        self.features = f"{prefix}.features"
        self.risk = f"{prefix}.risk"
        self.state = f"{prefix}.state"
        self.checkpoints = f"{prefix}.checkpoints"

        self.scorer_group = f"{prefix}.scorer"
        self.trainer_group = f"{prefix}.trainer"
        self.scorer_transactional_ids = f"{prefix}.scorer."
        self.reader_group = f"{prefix}.reader"
        """Named by consumers that keep their own place. It never has members or offsets."""

    def ingest_id(self, source: str) -> str:
        """The group, and the start of the transactional ids, that read a team's own topic."""
        return f"{self.prefix}.ingest.{source}"

    def scorer_transactional_id(self, partition: int) -> str:
        return f"{self.scorer_transactional_ids}{partition}"
