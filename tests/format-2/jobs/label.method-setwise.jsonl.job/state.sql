BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.method-setwise.partial.jsonl','23de0b8552c6991e5eb636f11a137cecca023400f08ce9811bbb8b7b989e1c3e',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(8.8e-06);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'9B6E1EB76003218139F327902B56D263D495FCBE3716E7C4DCA4CBB4ABD4080C',1,'{"order": [0, 3, 1, 2], "scores": [1.0, 0.75, 0.5, 0.25], "unjudged": [], "graded": false, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "Setwise(children=3)", "prompt_hash": "12a1394dc6050cab", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 3, "echoes": 1}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
