BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.strategy-round-robin.partial.jsonl','2c800aebe7f58da6bee2ab715081393c2be5cc7802a2b5fa4b3d8584060c8524',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(7.7e-06);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'6CDA91C20BA34CE855676221D108F007A8FA0EC19E6D4CBB3A0F304795C08A56',1,'{"order": [1, 0, 2], "scores": [1.0, 0.6666666666666666, 0.3333333333333333], "unjudged": [], "graded": false, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "RoundRobin(aggregate=''bradley-terry'')", "prompt_hash": "12a1394dc6050cab", "settled": 3, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 6, "echoes": 3}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
