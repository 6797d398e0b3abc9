BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.strategy-pointwise.partial.jsonl','b6553d3371e0408acc01952591403ac97c967dd9aff21c4666be6cf3be5a2ebd',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.26e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'AF4E431B105337A57F504A37D4622A2C2A17D4F23C6DE210355D7EA410E307BE',1,'{"order": [0, 1, 3, 2], "scores": [1.0, 0.75, 0.5, 0.25], "unjudged": [], "graded": true, "grades": [null, null, null, null], "max_grade": 3, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''grade'', fuse=True)", "prompt_hash": "be42b760732204b7", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
