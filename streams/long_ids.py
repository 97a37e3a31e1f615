"""Whether an id that looks like a card number may be an honest id."""

from models.manifest import Manifest
from models.tokens import is_card_number
from training.ledger import Ledger

RECENT_S = 3600.0


def has_long_ids(ledger: Ledger, champion: Manifest) -> bool:
    """Whether the home's latest ids are long numbers, of which 1 in 10 has a card's check digit."""
    trained_s, clock_s = champion.data.last_s, ledger.progress().clock_s
    trained = ledger.history(trained_s - RECENT_S, trained_s + RECENT_S)
    streamed = ledger.entries((clock_s or trained_s) - RECENT_S)
    return any(map(is_card_number, (*trained.id.tolist(), *streamed.id.tolist())))
