BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.cost-ledger.partial.jsonl','9bf1c6e8477f5d29c2a53fbc769347b40e9debca649e977aae81f727b2712850',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.331);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'4AA903336025FF835FFB35AAC06D799D8191BCFE4A3D90676703CF4602D5C881',1,'{"order": [1, 4, 5, 0, 6, 7, 8, 10, 11, 2, 3, 9], "scores": [1.0, 0.9999998, 0.9999996, 0.6666666666666666, 0.6666664666666666, 0.6666662666666666, 0.3333333333333333, 0.3333331333333333, 0.3333329333333333, 4e-07, 2e-07, 0.0], "unjudged": [], "graded": true, "grades": [3, 3, 3, 2, 2, 2, 1, 1, 1, 0, 0, 0], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''grade'', fuse=False)", "prompt_hash": "be42b760732204b7", "settled": 12, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
