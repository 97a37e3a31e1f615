"""What people ask of the ledger, answered by DuckDB from the few columns that it takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from training.ledger import stream_folder

EARLIER_ROWS, LATER_ROWS = 12, 2
ATTEMPTS = 5


class LedgerQueries:
    """It takes no lock, so the monitor never waits for it.

    A merge may then show a row twice, which changes nothing: an id counts once.
    """

    def __init__(self, home: Path, prefix: str) -> None:
        stream = stream_folder(home, prefix)
        self._shelves = {
            "entries": [stream / "entries"],
            "verdicts": [stream / "verdicts"],
            "everything": [home / "ledger" / "history", stream / "entries"],
        }
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self._database = duckdb.connect(config={"threads": 1, "temp_directory": "", **offline})

    def telling_ids(self) -> pa.Array:
        """Those that ever alerted or were called fraud. No other row bears on quality."""
        found = [
            self._ask("entries", "SELECT DISTINCT id FROM shelf WHERE alert"),
            self._ask("verdicts", "SELECT DISTINCT id FROM shelf WHERE fraud"),
        ]
        chunks = [chunk for table in found if table for chunk in table["id"].chunks]
        return pa.chunked_array(chunks, pa.string()).unique()

    def entries(self, ids: pa.Array) -> pa.Table | None:
        """In order of arrival."""
        return self._of("entries", "id, time, amount, alert, model", ids)

    def verdicts(self, ids: pa.Array) -> pa.Table | None:
        """In order of arrival."""
        return self._of("verdicts", "id, fraud, time", ids)

    def card(self, card: str, time_s: float, span_s: float) -> list[dict[str, Any]]:
        """The card's transactions up to a time, and the next few, latest first."""
        found = self._ask(
            "everything",
            f"""SELECT * FROM (
                SELECT DISTINCT ON (id, time) id, time, merchant, amount, score, alert, label
                FROM shelf WHERE card = $1 AND time BETWEEN $2 - $3 AND $2 + $3
                ORDER BY model = ''
            ) QUALIFY row_number() OVER (PARTITION BY time > $2 ORDER BY abs(time - $2))
                <= if(time > $2, {LATER_ROWS}, {EARLIER_ROWS})
            ORDER BY time DESC""",
            (card, time_s, span_s),
        )
        return found.to_pylist() if found else []

    def coverage(self) -> tuple[int, int]:
        """How many transactions the stream has, and how many of them have a verdict."""
        decided = self._ask("entries", "SELECT DISTINCT hash(id) AS key FROM shelf")
        if not decided:
            return 0, 0
        told = self._ask(
            "verdicts",
            "SELECT count(*) AS n FROM decided WHERE key IN (SELECT hash(id) FROM shelf)",
            decided=decided,
        )
        return len(decided), told["n"][0].as_py() if told else 0

    def _of(self, shelf: str, columns: str, ids: pa.Array) -> pa.Table | None:
        return self._ask(
            shelf,
            f"SELECT {columns} FROM shelf SEMI JOIN wanted USING (id) "
            "ORDER BY filename, file_row_number",
            wanted=pa.table({"id": ids}),
        )

    def _ask(
        self, shelf: str, query: str, values: Sequence[object] = (), **tables: pa.Table
    ) -> pa.Table | None:
        """None if the shelf is empty."""
        for attempt in range(1, ATTEMPTS + 1):
            paths = [str(p) for f in self._shelves[shelf] for p in f.glob("[0-9]*-[0-9]*.parquet")]
            if not paths:
                break
            try:
                with self._database.cursor() as cursor:
                    for name, table in tables.items():
                        cursor.register(name, table)
                    rows = cursor.read_parquet(
                        paths, filename=True, file_row_number=True, hive_partitioning=False
                    )
                    cursor.register("shelf", rows)
                    return cursor.sql(query, params=values).to_arrow_table()
            except duckdb.IOException:
                if attempt == ATTEMPTS or all(Path(path).exists() for path in paths):
                    raise
        return None
