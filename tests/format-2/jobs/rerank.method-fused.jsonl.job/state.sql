BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.method-fused.partial.jsonl','7cfe1bc5b926bb72ab0737cd0fff4351c63811134a5201b362753c18c91d0598',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(6.7e-06);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'ED0AD98F3C6BE84C4A1E2CA4C44346B92440D640F9E656CC3575F9F4896B3ABA',1,'{"order": [0, 3, 1, 2], "scores": [1.0, 0.75, 0.5, 0.25], "unjudged": [], "graded": false, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''yes-no'', fuse=True)", "prompt_hash": "78f5182426e6e830", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
