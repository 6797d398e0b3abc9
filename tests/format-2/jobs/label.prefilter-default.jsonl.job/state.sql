BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.prefilter-default.partial.jsonl','ef616fdf06cfd545b6b741381dbc06605f431925fc31fc4107efca495c9a18be',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.26e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'AD4B86114E39F840D9D6F9FCB372C78676FFD0D990FB4D0D54585D271EC87C6B',1,'{"order": [0, 3, 1, 2], "scores": [1.0, 0.6666666666666666, 0.3333333333333333, 0.0], "unjudged": [], "graded": true, "grades": [3, 2, 1, 0], "max_grade": 3, "score_kind": "relevance", "model": "cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2 > openai:gpt-6-luna", "method": "Blend > Pointwise(scale=''grade'', fuse=False)", "prompt_hash": "be42b760732204b7", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
