BEGIN TRANSACTION;
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(0.0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'70EC62303D6789ABBD862FDA17F9ABEAD8E0D5D94B43DD17648B95A6B9D85FB5',1,'{"order": [1, 0, 2], "scores": [1.0, 0.6666666666666666, 0.3333333333333333], "repairs": 0, "cuts": 0, "score_kind": "rank", "model": "recorded", "method": "FullOrder(window=20, effort=''medium'', first_token=False)", "prompt_hash": "27db1d926734b3f1", "settled": 3, "graded": false, "problems": []}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 1;
