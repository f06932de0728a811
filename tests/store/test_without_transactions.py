"""Changes on an engine where each statement stands alone: killed at any point, and two at once.

The engine is DuckDB, told that nothing rolls back. Each process is a connection of its own.
"""

import contextlib
import copy
import itertools
import random
import threading
from dataclasses import replace

import pytest

from sqlnb import SqlnbError
from sqlnb.backends import DuckDBEngine, Listed
from sqlnb.query import keys, nodes
from sqlnb.spec import Axis, Feature, ModelSpec
from sqlnb.store import Change, Store, Version

SPEC = ModelSpec(replace(keys.TEXT, name="y"), (Feature("x", "categorical", (Axis(keys.TEXT),)),))


class Killed(BaseException):
    pass


class Bare(DuckDBEngine):
    """It calls `before` ahead of each statement that another process could see or affect."""

    dialect = copy.copy(DuckDBEngine.dialect)
    dialect.rolls_back = False

    def __init__(self, connection, deletes, before):
        super().__init__(connection)
        self.deletes, self.before = deletes, before

    def catalog(self):
        if self._catalog is None:
            rows = self.run("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'nb'")
            self._catalog = [Listed(("memory", "nb", row["table_name"]), False) for row in rows]
        return self._catalog

    def _execute(self, text):
        if '"nb"' in text or "duckdb_tables" in text:
            self.before()
        return super()._execute(text)

    def transaction(self):
        return contextlib.nullcontext()

    def overwrite(self, table, query):
        self.run(self.dialect.create_table(table, query))

    def remove_rows(self, table, key, values):
        if not self.deletes:
            raise SqlnbError("This catalog has no DELETE.")
        super().remove_rows(table, key, values)


class Warehouse:
    """Each of its model's tables has one number: the sum of the amounts that it has been given."""

    def __init__(self, con, deletes):
        self.con, self.deletes = con, deletes
        con.execute("DROP SCHEMA IF EXISTS nb CASCADE")

    def store(self, before=lambda: None):
        return Store(Bare(self.con.cursor(), self.deletes, before), "nb")

    def save(self, store, amount, changes, **options):
        table = nodes.subquery(
            nodes.sql(
                "SELECT 'x' AS feature, 'v' AS value, 'c' AS class, :n AS n, 1 AS p",
                n=nodes.integer(amount),
            ),
            "built",
        )
        store.save(Version("m", SPEC, changes), {"priors": table, "likelihoods": table}, **options)

    def train(self, amount, before=lambda: None):
        self.save(self.store(before), amount, (Change("train", amount, ""),))

    def update(self, amount, before=lambda: None):
        store = self.store(before)
        stored = Version.from_row(store.choose("m"))
        changes = (*stored.changes, Change("update", amount, ""))
        self.save(store, stored.rows + amount, changes, follows=stored.id)

    def drop(self, amount, before=lambda: None):
        self.store(before).drop("m")

    def restore(self, amount, before=lambda: None):
        """As `rollback` does."""
        store = self.store(before)
        current = store.choose("m")
        [old] = store.old_versions(current)
        self.save(store, amount, Version.from_row(old).changes, follows=current["model_version"])

    def totals(self):
        """That of each version, the current one first. Each must be whole."""
        store, found = self.store(), []
        for row in [*store.rows(), *(old for r in store.rows() for old in store.old_versions(r))]:
            stored, tables = store.open(f"m@{row['model_version']}")
            for table in tables.values():
                assert store.engine.run(nodes.sql("SELECT n FROM :t", t=table)) == [
                    {"n": stored.rows}
                ]
            found.append(stored.rows)
        return found

    def tables(self):
        return sorted(self.store().engine.tables_in(["memory", "nb"]))

    def ledger_rows(self):
        return len(self.con.sql("FROM nb.models").fetchall())


def killing(after):
    """A dead process runs nothing more, not even its clearing up."""
    count = itertools.count()

    def before():
        if next(count) >= after:
            raise Killed

    return before


def at_once(jobs, turns, deaths=None):
    """Run each job in a thread, one statement at a time, in the order of `turns`.

    Returns for each "done", "refused" or "killed".
    """
    outcomes, paused = {}, threading.Semaphore(0)
    gates = [threading.Semaphore(0) for _ in jobs]

    def run(place):
        die = killing((deaths or {}).get(place, 10**6))

        def before():
            die()
            paused.release()
            gates[place].acquire()

        outcome = "crashed"
        try:
            jobs[place](before)
            outcome = "done"
        except SqlnbError as error:
            is_clear = "Another connection changed" in str(error) or "no model" in str(error)
            outcome = "refused" if is_clear else str(error)
        except Killed:
            outcome = "killed"
        finally:
            outcomes[place] = outcome
            paused.release()

    for place in range(len(jobs)):
        threading.Thread(target=run, args=[place], daemon=True).start()
        paused.acquire()
    for place in itertools.chain(turns, itertools.cycle(range(len(jobs)))):
        if len(outcomes) == len(jobs):
            return [outcomes[place] for place in range(len(jobs))]
        if place not in outcomes:
            gates[place].release()
            paused.acquire()
    raise AssertionError


def random_turns(chance, jobs=2):
    """In bursts, as a process that stalls is what makes a race."""
    bursts = ([chance.randrange(jobs)] * chance.choice([1, 1, 1, 2, 3, 6]) for _ in range(30))
    return list(itertools.chain(*bursts))


def doing(action, amount):
    return lambda before: action(amount, before)


@pytest.fixture(params=[True, False], ids=["deletes", "only adds"])
def fresh(request, con):
    def made(*amounts):
        house = Warehouse(con, request.param)
        for amount in amounts:
            house.train(amount)
        return house

    return made


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "earlier", "states"),
    [
        ("train", [], [[], [4]]),
        ("train", [1], [[1], [4, 1]]),
        ("update", [1, 2], [[2, 1], [6, 2]]),
        ("drop", [1, 2], [[2, 1], []]),
    ],
)
def test_a_kill_at_any_statement_leaves_one_version_or_the_other(fresh, action, earlier, states):
    seen = []
    for after in itertools.count():
        house, is_done = fresh(*earlier), False
        with contextlib.suppress(Killed):
            getattr(house, action)(4, killing(after))
            is_done = True
        seen.append(states.index(house.totals()))
        # The killed process is in nobody's way, and what it left is cleared up.
        house.train(8)
        house.update(16)
        assert house.totals() == [24, 8]
        # A killed first save may leave plain names, which a later one can't know to be sqlnb's.
        assert len(house.tables()) in ([6] if earlier else [6, 7, 8])
        assert house.ledger_rows() == 1 or not house.deletes
        if is_done:
            break
    assert (seen, seen[0], seen[-1]) == (sorted(seen), 0, 1)


def test_a_failed_change_clears_up_after_itself(con):
    house, count = Warehouse(con, deletes=True), itertools.count()
    house.train(1)
    before = house.tables()

    def fail_at_the_second_table():
        if len(house.tables()) > len(before) and not next(count):
            raise SqlnbError("The disk is full.")

    with pytest.raises(SqlnbError, match="disk is full"):
        house.train(2, fail_at_the_second_table)
    assert (house.totals(), house.tables(), house.ledger_rows()) == ([1], before, 1)


@pytest.mark.slow
def test_of_two_updates_just_those_that_report_success_are_learned(fresh):
    chance, seen = random.Random(1), set()
    for _ in range(16):
        house = fresh(1)
        outcomes = at_once([doing(house.update, 2), doing(house.update, 4)], random_turns(chance))
        learned = [n for n, outcome in zip((2, 4), outcomes, strict=True) if outcome == "done"]
        assert house.totals()[0] == 1 + sum(learned)
        seen.add(tuple(outcomes))
    assert seen == {("done", "done"), ("done", "refused"), ("refused", "done")}


def test_a_rival_that_is_killed_never_undoes_an_update(fresh):
    """The rival has read the model before the update, and goes on only when that has ended."""
    # It dies just after it has added its claim, or its row.
    for stalls, dies in [(2, 3), *((stalls, 8) for stalls in range(2, 8))]:
        house = fresh(1)
        jobs = [doing(house.update, 2), doing(house.update, 4)]
        outcomes = at_once(jobs, [1] * stalls + [0] * 50, deaths={1: dies})
        assert (outcomes[0], house.totals()[0]) in (("done", 3), ("done", 7))


def test_two_first_saves_both_find_the_schema_empty(fresh):
    chance, seen = random.Random(2), set()
    for turns in [[0, 1] * 30, *(random_turns(chance) for _ in range(8))]:
        house = fresh()
        outcomes = at_once([doing(house.train, 1), doing(house.train, 2)], turns)
        assert sorted(house.totals()) == [n for n in (1, 2) if outcomes[n - 1] == "done"]
        seen.update(outcomes)
        assert "done" in outcomes
    assert seen == {"done", "refused"}


def test_an_update_never_brings_back_a_dropped_model(fresh):
    for stalls in range(2, 12):
        house = fresh(1)
        outcomes = at_once([doing(house.drop, 0), doing(house.update, 4)], [1] * stalls + [0] * 50)
        assert (outcomes[0], house.totals()) == ("done", [])
        assert house.tables() == ["models"]


def test_a_rollback_that_an_update_overtakes_says_so(con):
    """It stalls just before it adds its row. The update's changes include the wanted version."""
    house = Warehouse(con, deletes=True)
    house.train(1)
    house.update(2)
    outcomes = at_once([doing(house.update, 4), doing(house.restore, 1)], [1] * 9 + [0] * 50)
    assert (outcomes, house.totals()) == (["done", "refused"], [7, 3])


def test_a_dropped_model_leaves_nothing_and_can_be_trained_again(fresh):
    house = fresh()
    for amount in (1, 2, 4):
        house.train(amount)
    house.drop(0)
    assert (house.totals(), house.tables()) == ([], ["models"])
    assert house.ledger_rows() == 0 or not house.deletes
    house.train(8)
    assert house.totals() == [8]


def test_the_statements_of_a_change(fresh):
    house, count = fresh(), itertools.count()
    for amount in (1, 2):
        house.train(amount)
    house.train(4, lambda: next(count))
    # It lists the tables and reads `models`; claims and reads; reads the old versions; makes three
    # tables; adds its row and reads; drops three tables; and removes two rows at once.
    assert next(count) == (14 if house.deletes else 13)
