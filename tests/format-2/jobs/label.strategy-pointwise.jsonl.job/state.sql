BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.strategy-pointwise.partial.jsonl','1226763309fa68e61c1d0d37f8ce074f7b3c41c3cdc168a887f49013d4919a64',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.26e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'94AE80BC4C6D097A95D7C0F155C4A89CE8F6C11F5A736A535E9859997DF40EA8',1,'{"order": [0, 1, 3, 2], "scores": [1.0, 0.75, 0.5, 0.25], "unjudged": [], "graded": true, "grades": [null, null, null, null], "max_grade": 3, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''grade'', fuse=True)", "prompt_hash": "be42b760732204b7", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
