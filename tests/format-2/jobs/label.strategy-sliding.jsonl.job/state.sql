BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.strategy-sliding.partial.jsonl','84164f072bb19e706ecbc7626b33e596703f4061a83352b6f08aa50d912535ab',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.74e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'015A5970E1D14B2CDE8BA8D3570B2225EB6CE9416DFBC06688409E81A3243A43',1,'{"order": [1, 0, 5, 7, 2, 4, 6, 3], "scores": [1.0, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125], "unjudged": [], "graded": false, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "Sliding(window=6, step=2, passes=2, first_token=False)", "prompt_hash": "27db1d926734b3f1", "settled": 8, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 4, "echoes": 2}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
