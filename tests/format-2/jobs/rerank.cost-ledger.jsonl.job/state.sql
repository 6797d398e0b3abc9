BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.cost-ledger.partial.jsonl','bb65703c4de78856a9f379fd8a8fe30497d46b3cf5d625710198adf644f52878',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.331);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'5D6FC5A2BCBC7840FEAED19751C091635396B80F77BAB620405014EBBDED8AA5',1,'{"order": [1, 4, 5, 0, 6, 7, 8, 10, 11, 2, 3, 9], "scores": [1.0, 0.9999998, 0.9999996, 0.6666666666666666, 0.6666664666666666, 0.6666662666666666, 0.3333333333333333, 0.3333331333333333, 0.3333329333333333, 4e-07, 2e-07, 0.0], "unjudged": [], "graded": true, "grades": [3, 3, 3, 2, 2, 2, 1, 1, 1, 0, 0, 0], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''grade'', fuse=False)", "prompt_hash": "be42b760732204b7", "settled": 12, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
