BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.top-k.partial.jsonl','f7a098444c7d95058076d32ba71a9f841a385bc8cdbb60d6d3bc13c31a951515',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(2.61e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'E4B57AF5F039532A630D645B132C06909350B365E00410A545E4B1B4A5D6CAC1',1,'{"order": [6, 22, 16], "scores": [1.0, 0.96, 0.92], "unjudged": [], "graded": false, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "Heats(window=20, effort=''medium'', first_token=False)", "prompt_hash": "27db1d926734b3f1", "settled": 3, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 3, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
