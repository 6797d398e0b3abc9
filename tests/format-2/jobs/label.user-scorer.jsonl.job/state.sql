BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(0.0);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'2EC9D397BCCDA4944603C20863110B646F5A02C6C997CE2C6815793ADD2764F4',1,'{"order": [0, 1, 3, 2], "scores": [0.7490872131147275, 0.7371581626286834, 0.5156199157230156, 0.5], "unjudged": [], "graded": false, "score_kind": "relevance", "model": "parity:v1", "method": "UserScorer", "prompt_hash": null, "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
