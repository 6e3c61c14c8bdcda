-- Format 4 of the store, as PRAGMA user_version records. JSON columns hold the classes of records.py, run.py, spec.py and models/chat.py.

-- Message texts (UTF-8) and images (PNG), each once, by hash.
CREATE TABLE blobs (hash TEXT PRIMARY KEY, content BLOB NOT NULL);

-- The picture that models are sent of a puzzle, as the hash of a blob.
CREATE TABLE pictures (puzzle TEXT PRIMARY KEY, blob TEXT NOT NULL) WITHOUT ROWID;

-- Every reply received. `request` is a Request whose messages name blobs; `reply` is a Reply.
CREATE TABLE calls (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL, reply TEXT NOT NULL);

-- Calls in flight. A claim holds while its owner holds the lock file owners/<owner>.
CREATE TABLE claims (key TEXT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID;

-- Dollars paid or reserved by each run: the sum of its rows in the ledger.
CREATE TABLE spending (run TEXT PRIMARY KEY, usd REAL NOT NULL) WITHOUT ROWID;

-- Every attempt at a call, written before it is sent. `bound` is the most that it could use, and `usage` what it did.
-- Ids differ between stores, so that two can be merged. A sum whose attempts are not known is one row, in the state `earlier`.
CREATE TABLE ledger (
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, key TEXT NOT NULL, model TEXT NOT NULL,
    state TEXT NOT NULL, bound TEXT NOT NULL, usage TEXT, usd REAL NOT NULL
);
CREATE INDEX ledger_by_run ON ledger (run);
CREATE TRIGGER booked AFTER INSERT ON ledger WHEN new.usd BEGIN
    INSERT INTO spending VALUES (new.run, new.usd) ON CONFLICT (run) DO UPDATE SET usd = usd + new.usd;
END;
CREATE TRIGGER rebooked AFTER UPDATE OF usd ON ledger WHEN new.usd != old.usd BEGIN
    INSERT INTO spending VALUES (new.run, new.usd - old.usd)
    ON CONFLICT (run) DO UPDATE SET usd = usd + new.usd - old.usd;
END;

-- Batches, each recorded before it is submitted. `remote` is the provider's id, which may be `guessed` by size and age.
CREATE TABLE batches (
    name TEXT PRIMARY KEY, endpoint TEXT NOT NULL, remote TEXT,
    created REAL NOT NULL, owner TEXT NOT NULL, size INTEGER NOT NULL, guessed INTEGER NOT NULL
);

-- Calls that wait in a batch, with their row in the ledger. Without a batch, the call was refused as too long.
CREATE TABLE batch_lines (
    key TEXT PRIMARY KEY, batch TEXT, model TEXT NOT NULL, request TEXT NOT NULL, entry INTEGER NOT NULL
);
CREATE INDEX lines_by_batch ON batch_lines (batch);

-- A program's outcomes, keyed by its source, its inputs and the limits it ran under; or a cell's, keyed by its call.
CREATE TABLE programs (key TEXT PRIMARY KEY, limits TEXT NOT NULL, outcomes TEXT NOT NULL);

-- [training pairs, test inputs, solutions or null]
CREATE TABLE tasks (hash TEXT PRIMARY KEY, body TEXT NOT NULL);

-- `body` is a Run.
CREATE TABLE runs (id TEXT PRIMARY KEY, body TEXT NOT NULL);

-- The Spec of each run that was removed. What it spent still counts against the cap of the same experiment.
CREATE TABLE removed_runs (id TEXT PRIMARY KEY, spec TEXT NOT NULL);

-- `body` is a Case; `test` is its first test input.
CREATE TABLE cases (
    run TEXT NOT NULL, task TEXT NOT NULL, test INTEGER NOT NULL, seed INTEGER NOT NULL,
    complete INTEGER NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (run, task, test, seed)
);

-- What models added to a case's argument graph, in order. `body` is an Addition.
CREATE TABLE additions (
    run TEXT NOT NULL, task TEXT NOT NULL, test INTEGER NOT NULL, seed INTEGER NOT NULL,
    call TEXT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (run, task, test, seed, call)
);

-- A run's figures as last derived, for quick listing. `stamp` is a hash of the run and of the code that scored it.
CREATE TABLE summaries (run TEXT PRIMARY KEY, stamp TEXT NOT NULL, body TEXT NOT NULL);
CREATE TRIGGER case_added AFTER INSERT ON cases BEGIN DELETE FROM summaries WHERE run = new.run; END;
CREATE TRIGGER case_changed AFTER UPDATE ON cases BEGIN DELETE FROM summaries WHERE run = new.run; END;
CREATE TRIGGER case_removed AFTER DELETE ON cases BEGIN DELETE FROM summaries WHERE run = old.run; END;
