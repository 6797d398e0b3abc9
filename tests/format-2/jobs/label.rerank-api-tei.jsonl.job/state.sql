BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.rerank-api-tei.partial.jsonl','2e0392c4e41d1e5174c8b3ef6bac6f737ff6897ac7f0cac85c752f718ac3302d',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(0.0);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'175A29E833B51425647F06112E6DCB37B21D6034D897123BF8F65697AF393282',1,'{"order": [15, 19, 25, 21, 13, 9, 1, 7, 0, 29, 30, 16, 31, 20, 11, 18, 4, 5, 22, 24, 6, 10, 28, 8, 3, 32, 12, 26, 14, 17, 23, 2, 27], "scores": [0.5, 0.484375, 0.46875, 0.453125, 0.4375, 0.421875, 0.40625, 0.390625, 0.375, 0.359375, 0.34375, 0.328125, 0.3125, 0.296875, 0.28125, 0.265625, 0.25, 0.234375, 0.21875, 0.203125, 0.1875, 0.171875, 0.15625, 0.140625, 0.125, 0.109375, 0.09375, 0.078125, 0.0625, 0.046875, 0.03125, 0.015625, 0.0], "unjudged": [], "graded": false, "score_kind": "relevance", "model": "tei:reranker", "method": "Remote", "prompt_hash": null, "settled": 33, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
