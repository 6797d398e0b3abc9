BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.method-first-token.partial.jsonl','a6df9d782d8946988ee1d27d2384204fcba757ccc90ad35eeb0838ef5b2f286d',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.33e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'5ADFDE4537B6ED077F0364FD509EFC8E77E32CEB39D0573281040136ED40713A',1,'{"order": [6, 22, 16, 12, 15, 8, 21, 10, 4, 5, 24, 1, 0, 9, 17, 7, 3, 18, 20, 19, 14, 13, 11, 2, 23], "scores": [1.0, 0.96, 0.92, 0.88, 0.84, 0.8, 0.76, 0.72, 0.68, 0.64, 0.6, 0.56, 0.52, 0.48, 0.44, 0.4, 0.36, 0.32, 0.28, 0.24, 0.2, 0.16, 0.12, 0.08, 0.04], "unjudged": [], "graded": false, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "Heats(window=20, effort=''medium'', first_token=True)", "prompt_hash": "12a1394dc6050cab", "settled": 10, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 3, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
