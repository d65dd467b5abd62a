"""Tests orders.py against `remito test-server`, which must be on PATH.

    python3 examples/test_orders.py

One server serves every test, and a reset comes before each. No test sleeps.
"""

import json
import os
import sqlite3
import subprocess
import tempfile
import unittest
import urllib.request
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from orders import place_order


class Remito:
    """A test server on the application's test database."""

    def __init__(self, database: Path) -> None:
        self.process = subprocess.Popen(
            ["remito", "test-server", "--listen", "127.0.0.1:0", "--like", "postmark", "--json"],
            env={**os.environ, "REMITO_DATABASE_URL": f"sqlite://{database}", "RUST_LOG": "error"},
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout
        with self.process.stdout as output:
            ready = json.loads(output.readline())
        self.url: str = ready["url"]
        self.token: str = ready["token"]

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()

    def call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(urllib.request.Request(self.url + path, data, headers, method=method)) as answer:
            return json.load(answer)

    def advance(self, time: str = "0s") -> None:
        """Returns once all that is due by then has been dealt with."""
        self.call("POST", "/sandbox/clock", {"advance": time})

    def sent(self) -> list[tuple[str, str]]:
        """The recipient and subject of each message that the provider took."""
        return [(entry["request"]["to"], entry["request"]["subject"]) for entry in self.call("GET", "/sandbox/ledger")]

    def state(self, external_id: str) -> str:
        (message,) = self.call("GET", f"/v1/trace?q={external_id}")["messages"]
        return str(message["state"])


class Receipts(unittest.TestCase):
    database: ClassVar[sqlite3.Connection]
    remito: ClassVar[Remito]

    @classmethod
    def setUpClass(cls) -> None:
        path = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "shop.db"
        cls.database = cls.enterClassContext(closing(sqlite3.connect(path, timeout=30)))
        # The shop's own migrations.
        cls.database.execute("CREATE TABLE orders (number INTEGER PRIMARY KEY, email TEXT NOT NULL)")
        ddl = subprocess.check_output(["remito", "schema", "pending", "--dialect", "sqlite"], text=True)
        cls.database.executescript(ddl)
        cls.remito = cls.enterClassContext(closing(Remito(path)))

    def setUp(self) -> None:
        self.remito.call("POST", "/sandbox/reset")
        with self.database:
            self.database.execute("DELETE FROM orders")

    def test_an_order_placed_twice_gets_one_receipt(self) -> None:
        place_order(self.database, 812, "ana@example.com")
        with self.assertRaises(sqlite3.IntegrityError):
            place_order(self.database, 812, "ana@example.com")
        self.remito.advance()
        self.assertEqual(self.remito.sent(), [("ana@example.com", "Your order 812")])

    def test_a_receipt_outlasts_an_outage(self) -> None:
        self.remito.call("PUT", "/sandbox/faults", {"outage": "unavailable"})
        place_order(self.database, 812, "ana@example.com")
        self.remito.advance("10m")
        self.assertEqual(self.remito.state("order-812"), "PENDING")

        self.remito.call("PUT", "/sandbox/faults", {})
        self.remito.advance("2m")
        self.assertEqual(self.remito.state("order-812"), "SENT")

    def test_an_address_that_bounced_gets_no_more_receipts(self) -> None:
        for number in (812, 813):
            place_order(self.database, number, "bounce@example.com")
            self.remito.advance()
        self.assertEqual([self.remito.state("order-812"), self.remito.state("order-813")], ["BOUNCED", "SUPPRESSED"])


if __name__ == "__main__":
    unittest.main()
