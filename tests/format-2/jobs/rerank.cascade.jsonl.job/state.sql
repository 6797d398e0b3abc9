BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.cascade.partial.jsonl','ee0515639eec03e2ef8f6134eb6191f2bf8a5501b35e33581e0e039846622ebb',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.26e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'670D77AC42041ADBE7864430369BDCA50A72FC1C3D4A72FEAE2A30B3DE9FE286',1,'{"order": [0, 1, 3, 5, 4, 2], "scores": [1.0, 0.3333333333333333, 0.3333331333333333, 4e-07, 2e-07, 0.0], "unjudged": [4, 2], "graded": true, "grades": [3, 1, 1, 0, null, null], "max_grade": 3, "score_kind": "relevance", "model": "parity:v1 > openai:gpt-6-luna", "method": "UserScorer > Pointwise(scale=''grade'', fuse=False)", "prompt_hash": "be42b760732204b7", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
